package redact_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/redact"
	"jobledger/internal/result"
	lt "jobledger/internal/testing/ledgertest"
	"jobledger/subjects"
)

func quoted(text string) string { return string(msgpack.AppendJSON(nil, msgpack.FromText(text))) }

func TestSecretsInTheTextOfResults(t *testing.T) {
	const pem = "TUlJRXZRSUJBREFOQmdrcWhraUc5dzBC"
	for _, text := range []string{
		"@@ -1,4 +1,4 @@\n password = «two words»\n-db_pass: «a1»\n+db_pass: '«b2»'\n+export API_TOKEN=«c3» # new\n workers = 8\n",
		"+secret: |\n+  «one\n+  two»\n+port: 1\n", "password:\n    «a1»\nuser:\n    app", "#password=«old»\n",
		"requirepass «foobared»\nmachine h login u password «a1b2c3»\nmaxmemory 1gb",
		`{"user": "a", "password": "«b»", "token": «12», "secrets": «{"a": "}"}», "n": 1}`, `{u'password': u'«b»'}`,
		`<password>«a b»</password> define('DB_PASSWORD', '«b»'); 'secret' => '«c»',`,
		`Command "PGPASSWORD=«a1» psql -c 'select 1'" run`, `Command "backup --password=«a1»" run`, `backup --token «a1» --all`,
		`Server=h;Password=«a1»;User=u`, `mount -o user=u,password=«a1»,vers=3`, `connect(user=u, password=«a1»)`, `level=info token="«a b»" msg=ok`,
		`Generated password: «Xy12ab»`, `ALTER ROLE app PASSWORD '«a1»'; CREATE USER u IDENTIFIED BY '«b2»'`,

		`cloning https://u:«p@ss/w0rd»@example.org/a@b, redis://:«a1»@h:6379 and https://«0123456789abcdefghijk»@example.org`,
		"> Authorization: Bearer «a1»\n> Proxy-Authorization: Basic «dTpw»\n< Set-Cookie: session_id=«0123456789»; Path=/",
		"+-----BEGIN RSA PRIVATE KEY-----\n+«" + pem + "\n+QQ==»\n+-----END RSA PRIVATE KEY-----\n+port = 1",
		"+-----BEGIN PRIVATE KEY-----\n+«++" + pem + "++»\n+-----END PRIVATE KEY-----\n",
		" -----BEGIN PRIVATE KEY-----\n-«" + pem + "\n+" + pem + "»\n@@ -9 +9 @@\n",
		"@@ -9 +9 @@\n-«" + pem + "\n+QQ==»\n -----END PRIVATE KEY-----\n",
		`"-----BEGIN EC PRIVATE KEY-----\n«` + pem + `»\n-----END EC PRIVATE KEY-----\n"`,
		"root:«$6$salt$0123456789abcdefghij./»:19000:0\nu:«$y$j9T$0123456789abcdefghij»:1 {SSHA}«0123456789abcdefghij»",
		"with «ghp_" + strings.Repeat("a1", 18) + "», «ledger_" + strings.Repeat("A2", 13) + "» or «xoxb-" + strings.Repeat("1", 12) + "»",

		`mysql -uroot -p«a1» shop; mysqladmin -u root password '«b 2»'; sh -c "mysqldump -p'«c3»' db"`,
		`curl -s -u app:«a1» https://h | sshpass -p «b2» ssh -p 22 h`, `Command "curl --user 'app:«a1»' h" run`,
		`echo app:«a1» | chpasswd; echo "root:«b 2»" | sudo chpasswd -e; echo «c3» | docker login --password-stdin`,
		`rabbitmqctl add_user app «a1» && redis-cli -a «b2» ping && openssl rsa -passin pass:«c3»`,

		"mysqldump \\\n -u root \\\n -p«a1» db; curl -sSku app:«b2» h; htpasswd -b -c /etc/x app «c3» > /dev/null",
		"Command '['mysql', '-uroot', '-p«a1»']' failed; ['app', '--password', '«b2»']", `SET PASSWORD FOR 'a' = PASSWORD('«a1»')`,
		"chpasswd <<EOF\nroot:«a1»\nEOF\nprintf '%s:%s' root «b2» | chpasswd; echo -e \"«c3»\" | passwd root",
		"+DB_PASSWORD=«ab&c;d»\n+A_TOKEN=«correct horse»\n+PGPASSWORD=«a1» psql -l\n+B_TOKEN= «b2»\n+DB_PASS_PROD=«c3»\n+password: '«it''s»'",
		"+  \"api_keys\": «[\n+    \"a1\"\n+  ]»,\n+  \"n\": 1",
		"@@ -1 +1 @@\n+passwords:\n+  app: «a1»\n+  file: /x\n+tokens:\n+- «b2»\n+env:\n+- name: DB_PASSWORD\n+  value: «c3»\n+- name: PORT\n+  value: 1",
		`<property name="password" value="«a1»"/><add key="DbPassword" value="«b2»" /><name>a.ConnectionPassword</name><value>«c3»</value>`,
		`<password encrypted="false">«a1»</password><password><![CDATA[«b2»]]></password>`,
		"requirepass \"«a1»\"\nrequirepass «b2» # rotated\nproxy_set_header X-Api-Key «c3»;\nSetEnv DB_PASSWORD «d4»\nsecret \"«e5==»\";\n",
		"proxy_set_header Authorization \"Basic «dTpw»\";\n  user admin insecure-password «a1b2c3»\n  stats auth admin:«b2»\n: PSK \"«c3»\"",
		"userPassword:: «YQ==»\nUID=sa;PWD=«a1»;\n{default_pass, <<\"«b2»\">>}\nmachine h\nlogin u\npassword «letters»\nldap_default_authtok = «c3»",
		`app:«a1»@tcp(db:3306)/app jdbc:oracle:thin:app/«b2»@db;AccountKey=«c3==»; {"auth": "«YXBwOnNlY3JldA==»"} client-key-data: «` + pem + "»",
		"-----BEGIN OpenVPN Static key V1-----\n«0a1b\n2c3d»\n-----END OpenVPN Static key V1-----\nhttps://chat.example.org/api/webhooks/1/«a1»",
		"Generated admin password: «hJkLmNoPqRsTuVwX»\nINFO user=app password: «onlylettersx»\n\x1b[32mpassword\x1b[0m: «a1b2c3»",

		// None of these is a secret.
		"proxy_pass http://backend;\nfastcgi_pass unix:/run/php.sock;\n  uwsgi_pass 127.0.0.1:3031;\nproxy_pass: http://backend",
		"ii  passwd  1:4.13+dfsg1-1 amd64\n--- PASS: TestLogin (0.00s)\nPASS: test_login\npassword [success=1 default=ignore] pam_unix.so\npam_password md5",
		"smtp_sasl_password_maps = hash:/etc/p\npassword_query = SELECT 1\nexistingSecret: db\nprivate_key: ~/.ssh/id_rsa\nssl_private_key = /data/key.pem",
		"\"total_tokens\": 1234567\npassword = $db_password\npassword: \"{{db_password}}\"",
		"token_ttl=60\ntoken_id: 7\npassword_min_length: 12\nPasswordAuthentication no\nsecret_file: /etc/x\nprivate_key = /etc/ssl/a.key",
		"Access denied for user 'app' (using password: YES)\nsudo: a password is required\npasswd: password updated successfully",
		"passwd:         files systemd\napp ALL=(ALL) NOPASSWD: ALL\npassword required pam_unix.so sha512\n/etc/passwd: OK\nPassword expired",
		"syntax error near unexpected token 'fi'; invalid token: expired; Unexpected token: '}'; Enter password: ",
		"secrets:\n  - name: db\npassword: ${DB_PASSWORD}\nTOKEN=$TOKEN\npassword: {{ pillar.x }}\npassword: ''",
		"9fceb02d0ae598e95dc970b74767f19372d61af8 123e4567-e89b-12d3-a456-426614174000 20260131120000000001 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5",
		"-----BEGIN PUBLIC KEY-----\n" + pem + "\n-----END PUBLIC KEY-----\n-----BEGIN CERTIFICATE-----\n" + pem + "\n-----END CERTIFICATE-----",
		"http://h:8080/a?mail=a@b ssh://git@example.org:22/a mysql -p -u root; mysql -P3306; mkdir -p a; docker run -p 80:80 mysql; curl -u app h",
		"Setting up passwd (1:4.13+dfsg1-1) ...\nii  passwd 1:4.13\nsecretstorage==3.3 Asia/Tokyo",
	} {
		check(t, defaults, fmt.Sprintf(`{"fun":"cmd.run","return":%s}`, quoted(text)), "?")
	}
}

func TestSecretsByFunction(t *testing.T) {
	for _, data := range []string{
		`{"fun":"shadow.set_password","arg":["root","«a1»"]}`,
		`{"fun":"mysql.user_create","fun_args":["app","connection_host=h","localhost","«YWI=»"]}`,
		`{"fun":"sdb.set","arg":["sdb://v/a",{"value":"«a1»","__kwarg__":true}]}`,
		`{"fun":"vault.write_secret","fun_args":["secret/a","dsn=«a1»"]}`,
		`{"fun":"grains.setval","arg":["db:password","«a1»"]}`, `{"fun":"grains.setval","arg":["role","db"]}`,
		`{"fun":"grains.get","fun_args":["db:password"],"return":"«a1»"}`,

		`{"fun":"pillar.items","return":{"a":{"b":"«a1»","port":«=5432»,"on":true,"l":["«b»"]},"_errors":["no top"]}}`,
		`{"fun":"pillar.get","fun_args":["web1"],"return":"«web1»"}`, `{"fun":"pillar.keys","return":["a"]}`,
		`{"fun":"sdb.get","return":"'sdb.get' is not available."}`,
		`{"fun":"pillar.get","return":{"return":"«a1»","retcode":0,"id":"h"}}`,
		`{"return":{"fun":"wheel.config.values","return":{"interface":"::1","id":"m","n":5,"api":{"dsn":"«a1»"},"pki_dir":"/etc/salt/pki","ledger.token":"«b»"}}}`,
		`{"fun":"config.get","fun_args":["ledger.token"],"return":"«a1»"}`, `{"fun":"config.get","fun_args":["master"],"return":"salt"}`,
		`{"return":{"fun":"runner.jobs.print_job","return":«={"1":{"Result":1}}»}}`,
		`{"fun":"pkg.list_pkgs","return":{"passwd":"1:4.13","base-passwd":"3.6"}}`,
		`{"fun":"user.info","return":{"passwd":"x","name":"a"}}`,
		`{"fun":"docker.inspect","return":{"Env":["A_TOKEN=«a1»"],"env":[{"name":"PASSWORD","value":"«b»"}],"secret":{"old":"«c»","new":"«d»"}}}`,

		`{"return":{"fun":"runner.salt.cmd","fun_args":["shadow.set_password","root","«a1»"],"return":true}}`,
		`{"return":{"fun":"runner.salt.cmd","fun_args":["pillar.get","a"],"return":"«a1»"}}`,
		`{"fun":"saltutil.runner","fun_args":["sdb.get",{"arg":["sdb://a"],"__kwarg__":true}],"return":"«a1»"}`,
		`{"fun":"publish.publish","fun_args":["db*","pillar.items"],"return":{"db":{"a":"«a1»"}}}`,
		`{"fun":"publish.publish","fun_args":["db*","rabbitmq.add_user",["app","«a1»"]]}`,
		`{"fun":"schedule.add","arg":["s",{"function":"rabbitmq.add_user","job_args":["app","«a1»"],"__kwarg__":true}]}`,
		`{"fun":"state.single","arg":["module.run",{"name":"x","rabbitmq.add_user":["app","«a1»"],"__kwarg__":true}]}`,
		`{"fun":"state.apply","return":{"module_|-a_|-a_|-run":{"result":true,"comment":"pillar.get: «a1-b2»","changes":{"pillar.get":"«a1-b2»"}}}}`,
		`{"fun":"state.apply","return":{"salt_|-a_|-pillar.items_|-function":{"result":true,"changes":{"out":"highstate","ret":{"m":{"a":"«b»"}}}}}}`,
		`{"fun":"state.orchestrate","return":{"salt_|-a_|-salt.cmd_|-runner":{"result":true,"changes":{"return":{"licence":"«a1»"}}}}}`,
		`{"fun":"saltutil.runner","arg":["sdb.set",{"uri":"sdb://a","value":"«a1»","__kwarg__":true}]}`,
		`{"fun":"state.single","arg":["module.run","name=sdb.set","value=«a1»"]}`,
		`{"fun":"schedule.add","arg":["j","function=shadow.set_password","job_args=«[root, a1]»"]}`,
		`{"fun":"schedule.list","return":"schedule:\n  a:\n    args:\n    - «a1»\n    function: shadow.gen_password\n  b:\n    args:\n    - web\n    function: state.apply\n"}`,
		`{"fun":"cmd.run_all","arg":[["/bin/mysql","-uapp","-p«a1-b2»"]]}`, `{"fun":"cmd.run","arg":[["app","--password","«a1-b2»"]]}`,
		`{"fun":"cmd.run","arg":["chpasswd",{"stdin":"«root:a1»","__kwarg__":true}]}`,
		`{"fun":"cmd.run","arg":["sed -i 's/password=.*/password=«a1»/' /etc/x"]}`,
		`{"fun":"vault.read_secret","return":"Failed to read secret! permission denied","retcode":1}`,
		`{"fun":"config.get","fun_args":["chat:webhook_url"],"return":"«https://h/a1»"}`, `{"fun":"config.get","fun_args":["timezone"],"return":"Europe/Paris"}`,
		`{"fun":"mount.fstab","return":{"/":{"dump":"0","pass":"1"}}}`, `{"fun":"state.show_sls","return":{"root_password":{"__sls__":"a","user":["present"]}}}`,
		`{"fun":"state.apply","return":{"pkg_|-password_|-passwd_|-latest":{"result":true,"comment":"ok","changes":{"passwd":{"old":"1","new":"2"}}}}}`,
		`{"fun":"state.apply","return":{"salt_|-a_|-a_|-state":{"result":true,"changes":{"ret":{"token01":{"a_|-b_|-c_|-d":{"result":false,"comment":"no"}}}}}}}`,
	} {
		check(t, defaults, data, "?")
	}
}

func TestWhatIsMaskedOnceIsMaskedEverywhere(t *testing.T) {
	for data, paths := range map[string]string{
		`{"fun":"test.arg","fun_args":[{"token":"«a/1\"b»"}],"return":{"x«a/1\"b»":["in «a%2F1%22b»"]}}`:         "fun_args[0].token return.x[redacted] return.x[redacted][0]",
		`{"fun":"f","return":{"a":"bad login «Plum-4»","b":"password=«Plum-4»"},"metadata":{"note":"«Plum-4»"}}`: "return.b return.a metadata.note",
		// A weak password is a word like any other, and must not change what a job or a state is.
		`{"fun":"state.sls","user":"redis","fun_args":[{"pass":"«redis»"}],"return":{"a_|-redis_|-c_|-d":{"__id__":"redis","comment":"«redis» or rediscover"}}}`: "?",
		`{"fun":"f","fun_args":[{"pass":"«result»"}],"return":{"a_|-b_|-c_|-d":{"result":false}}}`:                                                               "?",
	} {
		check(t, defaults, data, paths)
	}
}

func TestStatesThatDifferOnlyInASecretStayTwo(t *testing.T) {
	given := lt.JSON(`{"return":{"cmd_|-mysql -pA1_|-x_|-run":{"result":false},"cmd_|-mysql -pB2_|-x_|-run":{"result":true}}}`)
	p := result.Decode(subjects.Return, given)
	masked, _ := defaults.Apply(p, p)
	run := result.Decode(subjects.Return, masked).Judge().Run
	if got := run[0].ID + ", " + run[1].ID; got != "mysql -p[redacted], mysql -p[redacted]#2" || !redact.Covers(masked, given) {
		t.Error(got)
	}
}

func TestRemovingAValueInItsOtherSpellings(t *testing.T) {
	for value, spelt := range map[string]string{
		"one\ntwo": "one\n+two", "it's-a1": `it\'s-a1`, "café-a1": `caf\u00e9-a1`, "a b+c1": "a%20b%2Bc1", `a"b/c1`: `a\"b\/c1`,
	} {
		clean, _ := redact.Remove(value, lt.JSON(`{"return":`+quoted("+"+spelt)+`}`))
		if got := msgpack.Text(msgpack.Get(clean, "return")); got != "+"+result.Masked {
			t.Errorf("%q is left as %q", value, got)
		}
	}
}

func TestAStateIsKnownWithAndWithoutAMaskInItsID(t *testing.T) {
	report := func(id string, passed bool) result.Report {
		data := fmt.Sprintf(`{"fun":"state.sls","fun_args":["app"],"return":{"cmd_|-%[1]s_|-%[1]s_|-run":{"result":%t,"__sls__":"app"}}}`, id, passed)
		return result.Decode(subjects.Return, lt.JSON(data)).Judge().Reports("m", result.Call{})[0].Report
	}
	for failed, passed := range map[string]string{"init [redacted]": "init a1-b2", "init a1-b2": "init [redacted]"} {
		if later := report(passed, true); !later.Passes(report(failed, false).Failures[0]) {
			t.Errorf("%q goes on failing", failed)
		}
	}
	if other := report("other", true); other.Settles(report("init a1-b2", false).Failures[0]) {
		t.Error("another state has ended the failure")
	}
}

func TestExceptions(t *testing.T) {
	rules := lt.Must(redact.Compile(redact.Config{Keep: []string{"Page_Token", "pillar.get", "demo-*"}, Values: []string{"A1"}}))
	check(t, rules, `{"fun":"f","arg":["page_token=a","token=«b»"],"return":{"page_token":"c","text":"password=demo-1"}}`, "arg[1]")
	check(t, rules, `{"fun":"pillar.get","fun_args":["token=«abc-1»"],"return":"abc-1 «A1»"}`, "fun_args[0] return")
}

func TestWhatSaltMayKeep(t *testing.T) {
	p := result.Decode(subjects.Return, lt.JSON(`{"return":{"fun":"runner.x","fun_args":[{"token":"a1-b2"}],"return":{"password":"a1-b2","k":"AKIA1"}}}`))
	const want = `{"return":{"fun":"runner.x","fun_args":[{"token":"[redacted]"}],"return":{"password":"a1-b2","k":"[redacted]"}}}`
	if got := msgpack.Value(configured.ApplyForSalt(p, p)).String(); got != want {
		t.Error(got)
	}
}

func TestCopiesThatDiffer(t *testing.T) {
	for masked, other := range map[string]string{
		`"a=[redacted] b"`: `"a=1 c"`, `{"a":"[redacted]","b":1}`: `{"a":"x","b":2}`, `{"k[redacted]":1}`: `{"x":1}`, `["[redacted]"]`: `["a","b"]`,
	} {
		if redact.Covers(lt.JSON(masked), lt.JSON(other)) {
			t.Errorf("%s is taken for a copy of %s", masked, other)
		}
	}
}

// highstate returns a real return of about 30 KB.
func highstate() []byte {
	p := result.Decode(subjects.Return, lt.JSON(string(lt.Must(os.ReadFile("../../projections/job/testdata/highstate_changes.json")))))
	var entries [][]byte
	for size, round := 0, 0; size < 30_000; round++ {
		for key, state := range msgpack.Pairs(p.Value) {
			if size < 30_000 {
				entries, size = append(entries, msgpack.FromText(fmt.Sprint(msgpack.Text(key), round)), state), size+len(key)+len(state)
			}
		}
	}
	return msgpack.Set(p.Data, "return", msgpack.MapOf(entries...))
}

func BenchmarkHighstate(b *testing.B) {
	clean := highstate()
	state := lt.JSON(`{"result":true,"comment":"updated","changes":{"diff":"@@ -1 +1 @@\n-password = Plum-4-Harbour\n+password = Pear-5-Meadow\n url = https://a:Pear-5-Meadow@h\n"}}`)
	withSecrets := msgpack.Set(clean, "return", msgpack.Set(msgpack.Get(clean, "return"), "file_|-a_|-a_|-managed", state))
	echoed := msgpack.Set(withSecrets, "metadata", lt.JSON(`{"note":"Plum-4-Harbour"}`))
	for _, c := range []struct {
		name string
		data []byte
	}{{"clean", clean}, {"secrets", withSecrets}, {"echoed", echoed}} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.data)))
			for b.Loop() {
				p := result.Decode(subjects.Return, c.data)
				defaults.Apply(p, p)
			}
		})
	}
}

// BenchmarkHostileText reports how much longer each byte takes in a text of 16 times the size. That should be about 1.
func BenchmarkHostileText(b *testing.B) {
	for _, piece := range []string{
		"password=", "password='", `token: "`, "password ", "secret:\n ", `"token": {`, "key", "://a:", "mysql -", "curl -u ", "mysql '", "|chpasswd", "eyJaaaaaaaaaaaa-",
		"-----BEGIN PRIVATE KEY-----", "a\n-----END PRIVATE KEY-----", "$6$", "bearer ", "<token>", "x token: a ", "token=aaaaaaaa1 aaaaaaaa", "x password=no ",
		"x token:", "A_TOKEN=no ", "'token=no' ", "token: {", "\ntoken: |\n", "mysql curl -", "token:\n- ", "key value=", "token: [\n", "htpasswd -b ", "a:@tcp(", "chpasswd <<", "mysql', '", "login a ", "sed /token=",
	} {
		b.Run(fmt.Sprintf("%q", piece), func(b *testing.B) {
			perByte := func(size int) float64 {
				text := msgpack.FromText(strings.Repeat(piece, size/len(piece)))
				p := result.Decode(subjects.Return, msgpack.Set(msgpack.Set(nil, "return", text), "fun_args", msgpack.List(msgpack.List(text))))
				began := time.Now()
				defaults.Apply(p, p)
				return float64(time.Since(began)) / float64(2*size)
			}
			for b.Loop() {
				small, large := perByte(16<<10), perByte(256<<10)
				b.ReportMetric(large/small, "growth")
				b.ReportMetric(large, "ns/byte")
			}
		})
	}
}
