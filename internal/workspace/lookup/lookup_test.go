package lookup_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/workspace/lookup"
)

// rank searches files with three scanners, which get them in no fixed order.
func rank(t *testing.T, query string, limit int, files map[string]string) ([]string, lookup.Ranking) {
	t.Helper()
	q, err := lookup.Parse(query)
	if err != nil {
		t.Fatal(err)
	}
	scanners := []*lookup.Scanner{q.Scanner(), q.Scanner(), q.Scanner()}
	for i, path := range slices.Collect(maps.Keys(files)) {
		scanners[i%3].Scan(path, []byte(files[path]))
	}
	r := q.Rank(scanners, limit)
	var hits []string
	for _, hit := range r.Hits {
		hits = append(hits, fmt.Sprint(hit.Path, ":", hit.Line))
	}
	return hits, r
}

func TestWhatMatches(t *testing.T) {
	for _, same := range [][]string{
		{"RISK", "risks", "risky", "Risk"},
		{"commit", "committed", "commitments", "committing"},
		{"contribute", "contributions", "contributed"},
		{"policy", "policies"}, {"family", "families"}, {"tax", "taxes"}, {"fee", "fees"}, {"bonus", "bonuses"},
		{"note", "notes", "noted", "noting"}, {"plan", "planned", "plans"}, {"month", "monthly"}, {"class", "classes"},
		{"agree", "agreed", "agreement"}, {"pay", "pays", "paying"}, {"IRA", "IRAs"}, {"add", "added"},
		{"$1,500", "1500", "1,500.00", "１５００"}, {"1,250,000", "1250000"},
		{"401(k)", "401k", "401(K)", "401(k)s"},
		{"café", "CAFE", "cafe\u0301"}, {"Straße", "strasse"}, {"РИСК", "риск"}, {"ﬁle", "file"},
		{"Carter’s", "carter", "Carter's"},
	} {
		for _, query := range same {
			for _, text := range same {
				if hits, _ := rank(t, query, 1, map[string]string{"f": "one\nsome " + text + ", more"}); !slices.Equal(hits, []string{"f:2"}) {
					t.Errorf("%q in %q: %v", query, text, hits)
				}
			}
		}
	}
	for _, c := range []struct {
		query, text string
		want        bool
	}{
		{"tolerance", `"riskTolerance": 3`, true},
		{`"risk tolerance"`, `"risk_tolerance": 3`, true},
		{`"risk tolerance"`, "her risk\ntolerance", true},
		{"mcdonald", "McDonald", true},
		{"风险", "他们的风险承受能力", true},
		{"リスク許容度", "現在のリスクは低い", true},
		{"위험", "위험은 낮다", true},
		{"the", "the end", true},
		{`"risk`, "risk", true},
		{"2025-05-14", "on 2025/05/14", true},
		{"风险", "风和险", false},
		{"2025-05-14", "2025-06-14", false},
		{"500", "$1,500", false},
		{"1500", "15000 and 1,5000", false},
		{"risk", "asterisk", false},
		{"notes", "not now", false},
		{"car", "care", false},
		{"what is the risk", "what is the time", false},
		{`"risk tolerance" low`, "low tolerance of risk", false},
		{"r.sk", "risk", false},
	} {
		if hits, _ := rank(t, c.query, 1, map[string]string{"f": c.text}); (len(hits) == 1) != c.want {
			t.Errorf("%q in %q: %v", c.query, c.text, hits)
		}
	}
}

func TestOrder(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		query string
		files files
		want  string
	}{
		"more words":  {"helix balance", files{"a": "helix", "b": "helix balance"}, "b:1 a:1"},
		"rarer word":  {"helix plan", files{"a": "plan", "b": "plan", "c": "helix"}, "c:1 a:1 b:1"},
		"shorter":     {"helix", files{"a": "helix" + strings.Repeat(" x", 200), "b": "helix"}, "b:1 a:1"},
		"neighbours":  {"helix balance", files{"a": "helix\n\n\n\nbalance", "b": "helix\nbalance"}, "b:1 b:2 a:1 a:5"},
		"name":        {"helix balance", files{"a": "balance", "helix.md": "balance", "z/helix.md": "x"}, "helix.md:1 a:1 z/helix.md:1"},
		"newer":       {"x", files{"a": "x", "b/2024-01-09.md": "x", "c/2025-01-02.md": "x"}, "c/2025-01-02.md:1 b/2024-01-09.md:1 a:1"},
		"a few each":  {"x y", files{"a": "x y\nx y\nx y\nx y", "b": "x"}, "a:1 a:2 a:3 b:1 a:4"},
		"bookkeeping": {"x y", files{"manifest.json": "x y", "logs/agent-log.md": "x y", "z": "x"}, "z:1 logs/agent-log.md:1 manifest.json:1"},
	} {
		hits, _ := rank(t, c.query, 10, c.files)
		if diff := cmp.Diff(c.want, strings.Join(hits, " ")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALimitKeepsTheBestAndCountsAll(t *testing.T) {
	files := map[string]string{}
	for i := range 40 {
		files[fmt.Sprint("f", i)] = strings.Repeat("alpha\n", i%7) + strings.Repeat("beta alpha\n", i%3)
	}
	all, whole := rank(t, "alpha beta", 1000, files)
	for limit := 1; limit < len(all); limit += 7 {
		hits, r := rank(t, "alpha beta", limit, files)
		if !slices.Equal(hits, all[:limit]) || r.Lines != len(all) || r.Files != whole.Files || r.Files != 38 {
			t.Fatalf("limit %d: %v, %d lines, %d files", limit, hits, r.Lines, r.Files)
		}
	}
}

func TestBadQueries(t *testing.T) {
	var many strings.Builder
	for i := range lookup.MaxTerms + 1 {
		fmt.Fprint(&many, i, " ")
	}
	for query, want := range map[string]string{"": "no word", `.* ""`: "not a regular expression", many.String(): "more than 64"} {
		if _, err := lookup.Parse(query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", query, err)
		}
	}
}

func TestExcerpt(t *testing.T) {
	q, _ := lookup.Parse("helix balance")
	filler := strings.Repeat("é word ", 500)
	for _, line := range []string{"helix balance " + filler, "helix " + filler + "helix balance " + filler, filler + "helix balance"} {
		if start, end := q.Excerpt(line, 200); !strings.Contains(line[start:end], "helix balance") || end-start > 204 {
			t.Errorf("got %q", line[start:end])
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add(`"401(k)" $1,500.00 风险`, "a 401(k)\n\n1,500,1(a)(b),222 风险\n")
	f.Add("riskTolerance é", "\u0301riskTolerance\u2028é")
	f.Fuzz(func(t *testing.T, query, text string) {
		q, err := lookup.Parse(query)
		if text = strings.ToValidUTF8(text, "?"); err != nil {
			return
		}
		s := q.Scanner()
		s.Scan("-", []byte(text))
		lines := strings.Split(text, "\n")
		for _, hit := range q.Rank([]*lookup.Scanner{s}, 5).Hits {
			line := lines[hit.Line-1]
			if start, end := q.Excerpt(line, 16); start == end || !utf8.ValidString(line[start:end]) {
				t.Errorf("line %d has the excerpt %q", hit.Line, line[start:end])
			}
		}
	})
}
