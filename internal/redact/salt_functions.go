package redact

import (
	_ "embed"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"jobledger/internal/encoding/msgpack"
	"jobledger/internal/result"
)

// This file knows which of Salt's functions take secrets, and which answer with them.

// signatures.py made this from Salt 3006 and 3008, and from their extensions for
// Apache, Azure, Consul, InfluxDB, Kubernetes, MongoDB, MySQL, Proxmox, Redis, Vault and Zabbix.
//
//go:embed signatures.txt
var signatures string

// A parameter is a secret's place among the positional arguments, and its name as a keyword.
type parameter struct {
	position int
	name     string
}

var parametersOf = sync.OnceValue(func() map[string][]parameter {
	all := map[string][]parameter{}
	for line := range strings.Lines(signatures) {
		fields := strings.Fields(line)
		for _, field := range fields[1:] {
			position, name, _ := strings.Cut(field, ":")
			if n, err := strconv.Atoi(position); err == nil && tells(name) {
				all[fields[0]] = append(all[fields[0]], parameter{n, name})
			}
		}
	}
	// The names of these do not tell.
	for functions, p := range map[string]parameter{
		"sdb.set vault.write_raw":                                {1, "value"},
		"nacl.enc nacl.secretbox_encrypt nacl.sealedbox_encrypt": {0, "data"},
		"nacl.dec nacl.enc nacl.keygen":                          {-1, "sk"},
		"gpg.encrypt":                                            {-1, "text"},
	} {
		for fun := range strings.FieldsSeq(functions) {
			all[fun], all["runner."+fun] = append(all[fun], p), append(all["runner."+fun], p)
		}
	}
	return all
})

// takesOnlySecrets reports whether all of a function's keyword arguments are secrets, whatever their names.
func takesOnlySecrets(fun string) bool {
	return fun == "vault.write_secret" || fun == "vault.patch_secret"
}

// A wrapper is a function that calls another, whose name it takes at a position or under a keyword.
type wrapper struct {
	position int
	keyword  string
	prefix   string
	// spread is true if the other's arguments follow one by one, and not as a list.
	spread bool
}

var wrappers = map[string]wrapper{
	"runner.salt.cmd": {0, "fun", "", true}, "runner.salt.execute": {1, "fun", "", false}, "runner.ssh.cmd": {1, "fun", "", false},
	"saltutil.cmd": {1, "fun", "", false}, "saltutil.cmd_iter": {1, "fun", "", false},
	"saltutil.runner": {0, "name", "runner.", false}, "saltutil.wheel": {0, "name", "wheel.", true},
	"publish.publish": {1, "fun", "", false}, "publish.full_data": {1, "fun", "", false}, "publish.runner": {0, "fun", "runner.", false},
	"mine.get": {1, "fun", "", false}, "runner.mine.get": {1, "fun", "", false}, "mine.send": {0, "name", "", true},
	"schedule.add": {-1, "function", "", false}, "schedule.modify": {-1, "function", "", false},
}

// startsJob reports whether fun is a wrapper whose call is a job of its own.
func startsJob(fun string) bool {
	_, wraps := wrappers[fun]
	return wraps && !strings.Contains(fun, "mine.") && !strings.HasPrefix(fun, "schedule.")
}

// A call is a function with its arguments, which may not be known.
type call struct {
	fun  string
	args []byte
}

// inner returns the call that a wrapper makes, or else c itself.
func (c call) inner() call {
	for range 4 {
		w, ok := wrappers[c.fun]
		if !ok {
			break
		}
		fun := result.Argument(c.args, w.keyword, w.position)
		args := result.Argument(c.args, "arg", w.position+1)
		if w.spread {
			args = result.Argument(c.args, "", w.position+1)
		}
		if msgpack.KindOf(args) != msgpack.Array {
			args = msgpack.List(orElse(args, []byte{msgpack.Nil}))
		}
		c = call{w.prefix + msgpack.Text(fun), args}
	}
	return c
}

// An answer is what kind of thing a function returns.
type answer int

const (
	ordinary answer = iota
	// secrets are all its values.
	secrets
	// configuration has secrets under names that nobody could list.
	configuration
	// copies are of other jobs, which the ledger has already.
	copies
	// names has those of packages or services as its keys, and a package may be called passwd.
	names
)

var answers = map[answer]globs{
	secrets: globsOf(strings.Fields(`pillar.items pillar.item pillar.get pillar.fetch pillar.data pillar.raw pillar.ext pillar.filter_by pillar.show_pillar
		cache.pillar pillar_roots.read sdb.get sdb.set sdb.get_or_set_hash grains.get_or_set_hash vault.read_secret vault.query vault.generate_* vault.get_config
		vault.auth_info vault_db.get_creds nacl.dec* nacl.keygen nacl.*_decrypt gpg.decrypt shadow.gen_password`)),
	configuration: globsOf(strings.Fields(`config.values config.items config.get config.option config.merge config.dot_vals test.get_opts test.opts_pkg`)),
	copies: globsOf(strings.Fields(`jobs.lookup_jid jobs.list_job jobs.print_job jobs.last_run jobs.list_jobs jobs.list_jobs_filter
		ret.get_jid ret.get_jids ret.get_fun saltutil.find_cached_job ledger.job ledger.jobs ledger.wait ledger.minion
		ledger.changes ledger.states ledger.state ledger.search ledger.diff`)),
}

// answer says what a call returns. One that reads a key which tells returns a secret.
func (r *Rules) answer(c call) answer {
	c = c.inner()
	fun := result.BareName(c.fun)
	module, function, _ := strings.Cut(fun, ".")
	if module == "state" || module == "cmd" {
		return ordinary
	} else if (strings.HasPrefix(function, "get") || function == "option" || function == "fetch") && r.secret(keyOf(result.Argument(c.args, "key", 0))) {
		return secrets
	}
	for _, kind := range []answer{secrets, configuration, copies} {
		if answers[kind].match(fun) {
			return kind
		}
	}
	if listsNames(module) {
		return names
	}
	return ordinary
}

func listsNames(module string) bool {
	return slices.Contains([]string{"pkg", "lowpkg", "pip", "npm", "gem", "service", "key", "manage"}, module)
}

// keyOf returns the last part of an argument such as db:password.
func keyOf(arg []byte) string {
	key := msgpack.Text(arg)
	return key[strings.LastIndexByte(key, ':')+1:]
}

// setsKey reports whether a function takes a key and then its value, as grains.setval does.
func setsKey(fun string) bool {
	_, function, _ := strings.Cut(result.BareName(fun), ".")
	return slices.Contains([]string{"set", "setval", "set_key", "append", "update", "put", "apply"}, function) && !result.RunsStates(fun)
}

// openSettings are the words with which the keys of a configuration's harmless texts end.
var openSettings = setOf(`id user username master interface host hostname role level type transport renderer output cache env saltenv pillarenv
	environment version saltversion backend name url uri fmt datefmt strategy algorithm return os osfinger kernel timezone locale domain fqdn`)

// isOpenSetting reports whether a text in a configuration is known to be no secret.
func isOpenSetting(key, value string) bool {
	words := wordsOf(key)
	_, noAddress := netip.ParseAddr(value)
	return len(words) > 0 && openSettings[words[len(words)-1]] && !strings.Contains(strings.ToLower(key), "hook") || noAddress == nil || strings.HasPrefix(value, "salt://") ||
		strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 && len(words) > 0 && slices.Contains([]string{"dir", "dirs", "file", "path", "roots", "base", "cachedir", "pidfile", "modules"}, words[len(words)-1])
}
