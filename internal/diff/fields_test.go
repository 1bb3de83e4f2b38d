package diff_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/wire"
)

func TestFields(t *testing.T) {
	mask, err := wire.NewMask(nil)
	if err != nil {
		t.Fatal(err)
	}
	// Each turn is a role's first letter, then its text.
	request := func(turns ...string) string {
		for i, turn := range turns {
			role := map[byte]string{'u': "user", 'a': "assistant"}[turn[0]]
			turns[i] = `{"role":"` + role + `","content":"` + turn[1:] + `"}`
		}
		return `{"messages":[` + strings.Join(turns, ",") + `]}`
	}
	filler := strings.Repeat("word ", 200)
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"equal": {`{"a":1,"b":[2]}`, `{"b":[2],"a":1}`, nil},
		"changed, added and removed": {`{"model":"m one","seed":7}`, `{"model":"m two","stop":""}`,
			[]string{"model: m [-one-]{+two+}", "stop: {++}", "seed: [-7-]"}},
		"inserted messages": {request("uA", "aB", "uC"), request("uX", "aY", "uA", "aB", "uC"), []string{
			"messages[0].content: {+X+}", "messages[0].role: {+user+}",
			"messages[1].content: {+Y+}", "messages[1].role: {+assistant+}",
		}},
		"inserted before a changed one": {request("uA", "ubuy two"), request("uA", "aB", "ubuy six"), []string{
			"messages[1].content: {+B+}", "messages[1].role: {+assistant+}", "messages[2].content: buy [-two-]{+six+}",
		}},
		"moved between lists": {`{"x":[[1,2],[3]]}`, `{"x":[[1],[2,3]]}`, []string{"x[0][1]: [-2-]", "x[1][0]: {+2+}"}},
		"long text": {`{"system":"` + filler + `old"}`, `{"system":"` + filler + `new"}`,
			[]string{"system: … " + strings.Repeat("word ", 11) + "[-old-]{+new+}"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, f := range diff.Fields(mask.Fields([]byte(c.before)), mask.Fields([]byte(c.after))) {
				got = append(got, f.Field+": "+marked(f.Spans))
			}
			if d := cmp.Diff(c.want, got); d != "" {
				t.Errorf("-want +got:\n%s", d)
			}
		})
	}
}
