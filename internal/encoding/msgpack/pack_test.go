package msgpack_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"jobledger/internal/encoding/msgpack"
)

func marked(t *testing.T, text string) []byte {
	t.Helper()
	b, err := msgpack.FromMarkedJSON([]byte(text), 100)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return b
}

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(s)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

var exact = []string{
	`null`, `true`, `false`, `0`, `-1`, `128`, `-9223372036854775808`, `18446744073709551615`,
	`1.0`, `-0.0`, `2.5`, `1e+300`, `1e-07`, `""`, `"a\u0000b\u001b\u009b\u202e\n\t\"\\ü😀"`, `[]`, `{}`,
	`{"z":1,"a":[2,{"$ref":3}]}`,
	`{"$bytes":"//4="}`, `{"$float":"nan"}`, `{"$float":"inf"}`, `{"$float":"-inf"}`,
	`{"$datetime":"2024-05-01T12:00:00.000005"}`, `{"$ext":[79,{"$bytes":"AQ=="}]}`, `{"$ext":[-1,{"$bytes":""}]}`,
	`{"$map":[[1,"int"],["1","str"],[2.5,0],[null,0],[false,0],[{"$bytes":"/w=="},0]]}`,
	`{"$map":[["$bytes","not a marker"]]}`, `{"$map":[["a",1],["$map",2]]}`,
	`["` + strings.Repeat("x", 70000) + `",[1]]`,
}

func TestJSONRoundTrip(t *testing.T) {
	for _, want := range exact {
		if got := string(msgpack.AppendJSON(nil, marked(t, want))); got != want {
			t.Errorf("got %.80s, want %.80s", got, want)
		}
	}
}

func TestEveryEncodingReads(t *testing.T) {
	for encoded, want := range map[string]string{
		"e0": "-32", "ccff": "255", "cd0100": "256", "d080": "-128", "d07f": "127", "d1ff00": "-256",
		"d2ffffffff": "-1", "ca3fc00000": "1.5", "d90161": `"a"`, "da000161": `"a"`, "db0000000161": `"a"`,
		"a1ff": `{"$bytes":"/w=="}`, "dc000101": "[1]", "de0001a16101": `{"a":1}`,
		"d40501": `{"$ext":[5,{"$bytes":"AQ=="}]}`, "d44e01": `{"$ext":[78,{"$bytes":"AQ=="}]}`,
	} {
		b := unhex(t, encoded)
		if got, err := string(msgpack.AppendJSON(nil, b)), msgpack.Check(b, 1); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", encoded, got, err, want)
		}
	}
}

func TestPythonsJSON(t *testing.T) {
	b, err := msgpack.FromJSON([]byte(` [NaN, -Infinity, 18446744073709551616, "\ud83d\ude00", {"$bytes": "AA=="}] `), 2)
	want := `[{"$float":"nan"},{"$float":"-inf"},"18446744073709551616","😀",{"$map":[["$bytes","AA=="]]}]`
	if got := string(msgpack.AppendJSON(nil, b)); got != want || err != nil {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestMalformed(t *testing.T) {
	for _, text := range []string{
		``, `{`, `[1,]`, `{"a"}`, `{"a":1,}`, `{a:1}`, `"a`, `"a\`, `"\x"`, "\"\n\"", `01`, `1 2`, `-`, "\"\xff\"",
		`{"$bytes":"!"}`, `{"$float":1}`, `{"$map":[1]}`, `{"$ext":[300,{"$bytes":""}]}`, `{"$datetime":"now"}`,
	} {
		if _, err := msgpack.FromMarkedJSON([]byte(text), 10); err == nil {
			t.Errorf("accepted JSON %q", text)
		}
	}
	for _, encoded := range []string{"", "c1", "a5", "ddffffffff", "dfffffffff", "c6ffffffff", "81a161", "0101", "cd01", "d4"} {
		if msgpack.Check(unhex(t, encoded), 10) == nil {
			t.Errorf("accepted msgpack %q", encoded)
		}
	}
}

func TestDepth(t *testing.T) {
	nest := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if _, err := msgpack.FromMarkedJSON(nest(1000), 1000); err != nil {
		t.Error(err)
	}
	for _, n := range []int{1001, 1_000_000} {
		if _, err := msgpack.FromMarkedJSON(nest(n), 1000); !errors.Is(err, msgpack.ErrTooDeep) {
			t.Errorf("%d levels: %v", n, err)
		}
	}
}

func TestDigestAndFingerprint(t *testing.T) {
	for name, hash := range map[string]func([]byte) any{
		"digest":      func(b []byte) any { return msgpack.Digest(b) },
		"fingerprint": func(b []byte) any { return msgpack.Fingerprint(b) },
	} {
		seen := map[any]string{}
		for _, text := range append([]string{`1`, `"1"`, `[1]`, `[[1],2]`, `[[1,2]]`, `[2,1]`, `[1,2]`, `0.0`, `{"a":1,"b":2}`, `{"a":2,"b":1}`, `{"a":"b"}`, `{"b":"a"}`}, exact...) {
			sum := hash(marked(t, text))
			if other, ok := seen[sum]; ok {
				t.Errorf("%s and %s have one %s", text, other, name)
			}
			seen[sum] = text
		}
		if hash(marked(t, `{"a":1,"b":"c"}`)) != hash(unhex(t, "82a162c40163a161d10001")) {
			t.Errorf("the %s depends on key order or encoding", name)
		}
	}
}

// Digests are in the subjects of stored events.
func TestADigestStaysAsItWas(t *testing.T) {
	sum := msgpack.Digest(marked(t, `{"longer key 2":{},"longer key 1":[-1,2.5,null,true,"`+strings.Repeat("x", 300)+`"],"a":{"b":"c"}}`))
	if got := hex.EncodeToString(sum[:]); got != "c8a9983980470459d75251aa10f20b893168f1dff563bab6a025c7b875556a7c" {
		t.Error(got)
	}
}

func TestEdit(t *testing.T) {
	b := marked(t, `{"a":1,"b":2,"c":3}`)
	b = msgpack.Set(msgpack.Set(msgpack.Set(b, "b", nil), "a", msgpack.FromText("\xff")), "d", msgpack.List(msgpack.FromBool(true)))
	if got, want := string(msgpack.AppendJSON(nil, b)), `{"a":{"$bytes":"/w=="},"c":3,"d":[true]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMarshalWritesNoBrokenString(t *testing.T) {
	got, err := msgpack.Marshal([]string{"a", "\xff", "b"})
	if want := unhex(t, "93a161c401ffa162"); !bytes.Equal(got, want) || err != nil {
		t.Errorf("got %x (%v), want %x", got, err, want)
	}
}

// Whatever passes Check becomes valid JSON that converts back to the same value.
func FuzzRoundTrip(f *testing.F) {
	for _, text := range exact[:len(exact)-1] {
		b, _ := msgpack.FromMarkedJSON([]byte(text), 100)
		f.Add(b)
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if converted, err := msgpack.FromMarkedJSON(b, 50); err == nil {
			b = converted
		} else if msgpack.Check(b, 50) != nil {
			return
		}
		text := msgpack.AppendJSON(nil, b)
		if !json.Valid(text) || msgpack.Digest(marked(t, string(text))) != msgpack.Digest(b) {
			t.Fatalf("%x became %s", b, text)
		}
	})
}
