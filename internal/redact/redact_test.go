package redact_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/redact"
	"jobledger/internal/result"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

var (
	defaults   = lt.Must(redact.Compile(redact.Config{}))
	configured = lt.Must(redact.Compile(redact.Config{
		Keys: []string{"*_PIN"}, Values: []string{`AKIA\w+`, `://[^:/]+:([^@]+)@`}, Arguments: []string{"shadow.set_password", "nacl.*"}, Results: []string{"pillar.*"}}))
)

// check masks data, in which each secret is «marked», and expects just those to go.
func check(t *testing.T, rules *redact.Rules, data, paths string) {
	t.Helper()
	var want strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(data, "»", "«"), "«") {
		switch {
		case i%2 == 0:
			want.WriteString(part)
		case strings.HasPrefix(part, "="): // a whole value that is not a string
			fmt.Fprintf(&want, "%q", result.Masked)
		default:
			want.WriteString(result.Masked)
		}
	}
	given := lt.JSON(strings.NewReplacer("«=", "", "«", "", "»", "").Replace(data))
	apply := func(data []byte) ([]byte, []string) {
		p := result.Decode(subjects.Return, data)
		return rules.Apply(p, p)
	}
	got, masked := apply(given)
	if text := string(msgpack.AppendJSON(nil, got)); text != want.String() {
		t.Errorf("got  %s\nwant %s", text, &want)
	}
	if got := strings.Join(masked, " "); got != paths && paths != "?" {
		t.Errorf("%s: masked %q, want %q", data, got, paths)
	}
	if !redact.Covers(got, given) {
		t.Errorf("%s is not known for a copy of its original", data)
	}
	if again, paths := apply(got); !bytes.Equal(again, got) || paths != nil {
		t.Errorf("masking twice gives %s", msgpack.AppendJSON(nil, again))
	}
}

func TestKeys(t *testing.T) {
	for _, key := range strings.Fields(`password db_password PGPASSWORD passwd passphrase passwords password2 password_hash secret
		SECRET_KEY_BASE clientSecret secretKey token authtoken X-Auth-Token private_key privateKey privkey api_key credentials pass db_pass
		secretkey SECRETKEY secretaccesskey passwordhash dbPass DBPASS MYSQL_PWD Pwd bindpw rootpw secret_id password_prod ledger.token APIKey`) {
		check(t, defaults, fmt.Sprintf(`{"arg":[{%q:"«x»"}]}`, key), "arg[0]."+key)
	}
	for _, key := range strings.Fields(`key name tokenizer TOKENIZER secretary bypass compass pass_through public_key password_file tokenPath PWD
		token_ttl token_id password_min_length PasswordAuthentication secret_file max_tokens NOPASSWD /etc/passwd`) {
		check(t, defaults, fmt.Sprintf(`{"arg":[{%q:"x"}]}`, key), "")
	}
}

func TestText(t *testing.T) {
	for _, text := range []string{
		`password=«two words»`,
		`env TOKEN=«a\ b» DEBUG=1 deploy --db-password=«x»; echo done`,
		`mysql --password="«a \" b»" --secret='«c d»' db`,
		`sh -c 'curl https://h/?a=1&token=«x»&b=2'`,
		`sh -c 'login password=«x»'`,
		`x password=«"never closed»`,
		`docker run -e "DB_PASSWORD=«ab;c d»" image`,
		`echo 'password=«my secret»' > f; echo "password: «x»" >> f`,
		`curl -H 'X-Auth-Token: «x»' -H "PRIVATE-TOKEN: «y»" -d user[password]=«z» url`,
		"user=a\npassword=«my secret»\nTOKEN=«a b»\nsecret\t=\t«c»\n",
		`x password=«{SSHA}a» --password=«$'b'» --password=«'c'\''d'» secret=«"""e"""» password => '«f»' end`,
		`x --password «a» --token '«b c»' --password-stdin user --no-password db --secret --verbose`,
		`pillar={db_password: «'it''s x'», port: 1}`,
		"pillar={\"db_password\":\n \"«x»\"}",
		`pillar={"db":{"password": "«a,b}»", "port": 1, "private key":"«k»"}}`,
		`pillar={db: {password: «hunter 2», port: 1}, token: «t»}`,
		`pillar={'secrets': «{'a': '}', 'b': [1]}», 'app': 'x'}`,
		`curl -d "{\"password\":\"«x»\",\"user\":\"u\"}"`,
		"pillar=db:\n  password: «|\n    one\n\n    two»\n  port: 1\n  tokens:«\n  - a»\nuser: u",
		"[db]\npassword = «two words»\r\nport = 1",
		`echo "Enter password: now"; grep token: file; test $token == x; cat /run/secrets/db`,
		`hash_password=True`, `x password= y`, `password`, `=`, `:`, `x password_file=/etc/p`,
	} {
		check(t, defaults, fmt.Sprintf(`{"arg":[%s]}`, msgpack.AppendJSON(nil, msgpack.FromText(text))), "?")
	}
}

// Row 26: https://github.com/saltstack/salt/pull/21263
func TestWhereverArgumentsAreEchoed(t *testing.T) {
	for data, paths := range map[string]string{
		`{"fun":"state.apply","arg":["db",{"pillar":{"db_password":"«hunter2»","port":1},"__kwarg__":true}]}`: "arg[1].pillar.db_password",
		`{"arg":[{"secrets":«={"a":[1]}»,"token":«=1234»,"hash_password":true,"password":null}]}`:             "arg[0].secrets arg[0].token",
		`{"fun_args":["password=«x»"],"return":{"password":"«y»","out":"token=«z»"}}`:                         "fun_args[0] return.password return.out",
		`{"fun":["a.b","c.d"],"arg":[[],["token=«x y»"]]}`:                                                    "arg[1][0]",
		`{"kwargs":{"ret_kwargs":{"pass":"«x»"}},"ret_kwargs":{"pass":"«x»"}}`:                                "kwargs.ret_kwargs.pass ret_kwargs.pass",
		`{"return":{"fun":"runner.x","fun_args":[{"token":"«x»"}],"return":{"token":"«y»"}}}`:                 "return.fun_args[0].token return.return.token",
		`{"fun":"saltutil.find_job","return":{"fun":"f","arg":["token=«x»"],"jid":"1"}}`:                      "return.arg[0]",
		`{"fun":"saltutil.running","return":[{"fun":"f","arg":[{"token":"«x»"}]}]}`:                           "return[0].arg[0].token",
		`{"return":{"fun":"runner.jobs.active","return":{"1":{"Function":"f","Arguments":["token=«x»"]}}}}`:   "return.return.1.Arguments[0]",
		`{"arg":[{"env":["DB_PASSWORD=«a&b»","TOKEN=«c» run",{"name":"DB_PASSWORD","value":"«x»"}]}]}`:        "arg[0].env[0] arg[0].env[1] arg[0].env[2].value",
	} {
		check(t, defaults, data, paths)
	}
}

func TestConfiguredRules(t *testing.T) {
	for data, paths := range map[string]string{
		`{"fun":"f","arg":[{"card_pin":"«1»","password":"«x»"},"x sim_pin=«2»"]}`:                "arg[0].card_pin arg[0].password arg[1]",
		`{"fun":"f","fun_args":["pg://u:«pw»@h"],"return":[{"k «AKIA1»":"«AKIA2» «AKIA3»"}]}`:    "fun_args[0] return[0].k [redacted]",
		`{"fun":"nacl.enc","fun_args":["«hunter2»",{"sk":"«k»","__kwarg__":true}],"return":1}`:   "fun_args[0] fun_args[1].sk",
		`{"fun":"pillar.items","fun_args":["db"],"return":«={"db":"x"}»,"retcode":0}`:            "return",
		`{"fun":["test.ping","pillar.get"],"return":{"test.ping":true,"pillar.get":"«x»"}}`:      "return.pillar.get",
		`{"fun":["test.echo","nacl.enc"],"arg":[["a"],["«b»"]]}`:                                 "arg[1][0]",
		`{"return":{"fun":"runner.pillar.show_pillar","return":«={"a":1}»,"success":true}}`:      "return.return",
		`{"fun":"saltutil.find_job","fun_args":["1"],"return":{"fun":"nacl.enc","arg":["«x»"]}}`: "return.arg[0]",
		`{"return":{"fun":"runner.salt.cmd","fun_args":["pillar.keys"],"return":«=["a"]»}}`:      "return.return",
		`{"return":{"fun":"runner.jobs.lookup_jid","return":«={"m":"x"}»}}`:                      "return.return",
		`{"return":"«of an unknown function»"}`:                                                  "return",
	} {
		check(t, configured, data, paths)
	}
}

func TestPathsAreBounded(t *testing.T) {
	data := lt.JSON(`{"arg":[` + strings.Repeat(`{"token":"s3cret"},`, 5000) + `{"` + strings.Repeat("k", 5000) + `":{"token":"s3cret"}}]}`)
	p := result.Decode(subjects.Return, data)
	clean, paths := defaults.Apply(p, p)
	if bytes.Contains(clean, []byte("s3cret")) || len(paths) != 1001 || paths[1000] != "…" {
		t.Errorf("%d paths, and the secret is there: %t", len(paths), bytes.Contains(clean, []byte("s3cret")))
	}
}

func TestBadRules(t *testing.T) {
	if _, err := redact.Compile(redact.Config{Values: []string{"a(?=b)"}}); err == nil || !strings.Contains(err.Error(), `"a(?=b)"`) {
		t.Errorf("a bad pattern: %v", err)
	}
	if _, err := redact.Compile(redact.Config{Keys: []string{""}}); err == nil {
		t.Error("an empty rule was taken")
	}
}

// Whatever is masked must still be known for a copy of its original.
func FuzzMasking(f *testing.F) {
	for _, seed := range []string{`a password=x b`, `{"token": ["a"]}`, "a:\n secret:\n  b\nc", `x token='a`, `u://a:b@c AKIA1`,
		`echo "a:b" | chpasswd; mysql -p'x' \"`, "-----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY-----", "+password: |\n+  a\n<token>a</token>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := msgpack.FromText(text)
		given := msgpack.MapOf(msgpack.FromText("fun"), msgpack.FromText("f"), msgpack.FromText("arg"), msgpack.List(value), msgpack.FromText("return"), msgpack.MapOf(value, value))
		p := result.Decode(subjects.Return, given)
		if masked, _ := configured.Apply(p, p); msgpack.Check(masked, 10) != nil || !strings.Contains(text, "#") && !redact.Covers(masked, given) {
			t.Errorf("%q gives %s", text, msgpack.AppendJSON(nil, masked))
		}
	})
}
