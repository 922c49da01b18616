package job_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	lt "jobledger/internal/testing/ledgertest"
	"jobledger/ledger"
	"jobledger/projections/job"
	"jobledger/subjects"
)

func judge(data string) job.Outcome {
	return job.Judge(ledger.Record{Kind: subjects.Return, Data: lt.JSON(data)})
}

// run returns a state run with one state for each "id result changed".
func run(entries ...string) string {
	for i, entry := range entries {
		var id, result, changed string
		_, _ = fmt.Sscan(entry, &id, &result, &changed)
		entries[i] = fmt.Sprintf(`"test_|-%[1]s_|-%[1]s_|-x":{"result":%[2]s,"changes":{%[3]s},"comment":"%[1]s said so","__run_num__":%[4]d,"duration":"1.5 ms"}`,
			id, result, map[string]string{"changed": `"a":1`}[changed], i)
	}
	return "{" + strings.Join(entries, ",") + "}"
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	const traceback = `Traceback (most recent call last):\n  File \"x\"\nKeyError: 'k'\n`
	for name, c := range map[string]struct{ data, want string }{
		// https://github.com/saltstack/salt/issues/50674
		"a failed state":      {`"return":{"test_|-a_|-a_|-fail_without_changes":{"result":false}},"retcode":2`, "failed: 1 of 1 state failed: a"},
		"an empty return":     {`"fun":"cmd.run","return":"","retcode":0`, "ok: retcode 0"},
		"a false return":      {`"fun":"service.status","return":false,"retcode":0,"success":true`, "ok: retcode 0"},
		"exit 3":              {`"fun":"cmd.run","return":"oops","retcode":3,"success":true`, "failed: retcode 3"},
		"an exception":        {`"fun":"f.g","return":"The minion function caused an exception: ` + traceback + `","retcode":0,"success":true`, "failed: exception: KeyError: 'k'"},
		"a bare traceback":    {`"fun":"f.g","return":"` + traceback + `"`, "failed: exception: KeyError: 'k'"},
		"a quoted exception":  {`"fun":"cmd.run","return":"The minion function caused an exception: x","retcode":0`, "ok: retcode 0"},
		"a missing function":  {`"fun":"f.g","return":"'f.g' is not available."`, "failed: missing function: 'f.g' is not available."},
		"another's complaint": {`"fun":"file.read","return":"'f.g' is not available.","retcode":0`, "ok: retcode 0"},
		"bad arguments":       {`"fun":"f.g","return":"Passed invalid arguments to f.g: no\nUsage"`, "failed: Passed invalid arguments to f.g: no"},

		// https://github.com/saltstack/salt/issues/38788
		"no such SLS":           {`"fun":"state.sls","success":true,"retcode":1,"return":["No matching sls found for 'x' in env 'base'"]`, "failed: render error: No matching sls found for 'x' in env 'base'"},
		"the same, no retcode":  {`"fun":"state.sls","success":true,"return":["No matching sls found"]`, "failed: render error: No matching sls found"},
		"a list that is fine":   {`"fun":"state.show_states","return":["web"]`, "ok: no failure was reported"},
		"states beat a retcode": {`"success":true,"retcode":0,"return":` + run("a true changed", "b false"), "failed: 1 of 2 states failed: b"},
		"a retcode beats ok":    {`"retcode":1,"return":` + run("a true"), "failed: retcode 1"},
		"a busy minion":         {`"fun":"state.apply","return":["The function \"state.apply\" is running as PID 7"]`, "failed: another state run was under way"},
		"disabled":              {`"fun":"state.highstate","return":{"name":"Disabled","result":"False"}`, "failed: state runs are disabled"},
		"nothing to do":         {`"fun":"state.apply","return":` + run("a true", "b true"), "ok: 2 states, none changed"},
		"changed":               {`"return":` + run("a true changed", "b true"), "changed: 1 of 2 states changed"},
		"drifted":               {`"retcode":2,"success":false,"return":` + run("a null", "b true"), "drifted: 1 of 2 states would change"},
		"a test that says true": {`"fun_args":[{"test":true}],"return":` + run("a true changed"), "drifted: 1 of 1 state would change"},
		"a test that fails":     {`"return":` + run("a null", "b false"), "failed: 1 of 2 states failed: b"},

		// https://github.com/saltstack/salt/issues/45775
		"no success":         {`"return":true`, "ok: no failure was reported"},
		"success is false":   {`"return":true,"success":false`, "failed: success is false"},
		"a runner":           {`"id":"m_master","return":{"fun":"runner.test.arg","success":true,"return":true}`, "ok: no failure was reported"},
		"a runner's retcode": {`"return":{"fun":"runner.x.y","success":true,"return":{"retcode":4}}`, "failed: retcode 4"},
		"a wheel that threw": {`"return":{"fun":"wheel.x.y","success":false,"return":"Exception occurred in wheel x.y: ` + traceback + `"}`, "failed: exception: KeyError: 'k'"},
		"a probe of one":     {`"fun":"saltutil.find_job","retcode":0,"return":{"fun":"runner.x.y","success":false}`, "ok: retcode 0"},
		"an outer retcode":   {`"retcode":1,"return":{"fun":"runner.x.y","success":true}`, "failed: retcode 1"},
		"an orchestration": {
			`"return":{"fun":"runner.state.orchestrate","success":true,"return":{"outputter":"highstate","retcode":1,"data":{"m":` + run("a true", "b false") + `}}}`,
			"failed: 1 of 2 states failed: b",
		},
		"one that did not render": {
			`"return":{"fun":"runner.state.orch","return":{"outputter":"highstate","retcode":1,"data":{"m":["No matching sls"]}}}`,
			"failed: render error: No matching sls",
		},

		"salt-ssh":             {`"fun":"test.ping","return":{"jid":"1","return":true,"retcode":0,"id":"h","fun":"test.ping","fun_args":[]}`, "ok: retcode 0"},
		"its retcode":          {`"fun":"cmd.run","return":{"return":"x","retcode":2,"id":"h"}`, "failed: retcode 2"},
		"its host is down":     {`"fun":"test.ping","return":{"stdout":"","stderr":"ssh: connect to host h port 22: Connection refused\n","retcode":255}`, "failed: salt-ssh: ssh: connect to host h port 22: Connection refused"},
		"its raw shell":        {`"fun":"ssh._raw","return":{"stdout":"ssh: error\n","stderr":"","retcode":0,"parsed":null}`, "ok: no failure was reported"},
		"its raw shell fails":  {`"fun":"ssh._raw","return":{"stdout":"","stderr":"oops\n","retcode":3}`, "failed: retcode 3: oops"},
		"its Python warns":     {`"fun":"no.such","return":{"stdout":"","stderr":"a.py:27: DeprecationWarning: old\n  import crypt\n'no.such' is not available.","retcode":255}`, "failed: salt-ssh: 'no.such' is not available."},
		"a terse run":          {`"fun":"state.apply","fun_args":["web",{"terse":true}],"retcode":2,"return":{}`, "ok: no state had anything to do"},
		"a terse one fails":    {`"fun":"state.apply","fun_args":["terse=True"],"retcode":0,"return":` + run("a false"), "failed: 1 of 1 state failed: a"},
		"a queued run":         {`"fun":"state.apply","retcode":0,"return":{"result":true,"queued":true}`, "ok: queued behind another state run"},
		"a pillar's own key":   {`"fun":"pillar.get","retcode":0,"return":{"_errors":["mine"]}`, "ok: retcode 0"},
		"a scheduled command":  {`"fun":"cmd.run_all","schedule":"s","success":true,"return":{"pid":1,"retcode":4,"stdout":"","stderr":""}`, "failed: retcode 4"},
		"an ignored retcode":   {`"fun":"cmd.run_all","fun_args":["x",{"ignore_retcode":true}],"retcode":0,"return":{"pid":1,"retcode":4,"stdout":"","stderr":""}`, "ok: retcode 0"},
		"a page that is gone":  {`"fun":"http.query","retcode":0,"return":{"status":404,"error":"HTTP 404: Not Found"}`, "failed: HTTP 404: Not Found"},
		"a runner's own false": {`"return":{"fun":"runner.x.y","success":true,"return":{"result":false,"comment":"no such key"}}`, "failed: no such key"},

		"several functions":  {`"fun":["a.b","c.d"],"return":{"a.b":1,"c.d":""},"retcode":{"a.b":0,"c.d":2},"success":{"a.b":true,"c.d":false}`, "failed: c.d: retcode 2"},
		"several, ordered":   {`"fun":["a.b","a.b"],"return":[1,2],"retcode":[0,0],"success":[true,false]`, "failed: a.b: success is false"},
		"several, all ok":    {`"fun":["a.b","c.d"],"return":{"a.b":false,"c.d":""},"retcode":{"a.b":0,"c.d":0}`, "ok: no function failed"},
		"several, one a run": {`"fun":["a.b","state.sls"],"return":{"a.b":1,"state.sls":` + run("a true changed") + `}`, "changed: state.sls: 1 of 1 state changed"},
	} {
		o := judge("{" + c.data + "}")
		if got := fmt.Sprintf("%s: %s", o.Verdict, o.Reason); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestRealHighstates(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"changes": "changed {58 0 58 0 198.023ms}",
		"failed":  "failed {60 2 7 0 816.916ms}",
		"test":    "drifted {58 0 0 58 133.936ms}",
	} {
		o := judge(string(lt.Must(os.ReadFile("testdata/highstate_" + name + ".json"))))
		if got := fmt.Sprint(o.Verdict, " ", *o.States); got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}
