package investigator

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/run"
)

// use calls a tool as the loop does.
func use(t *testing.T, r Repository, name, arguments string) run.Result {
	t.Helper()
	for _, tool := range Tools(r) {
		if tool.Name == name {
			call := run.ToolCall{Name: name, Arguments: json.RawMessage(arguments)}
			if err := tool.Run(t.Context(), &call); err != nil {
				t.Fatal(err)
			}
			return call.Result
		}
	}
	t.Fatalf("no tool %s", name)
	return run.Result{}
}

func decoded[T any](t *testing.T, r run.Result) T {
	t.Helper()
	var v T
	if err := json.Unmarshal(r.Output, &v); err != nil || r.Error != "" {
		t.Fatalf("result %.200s: %v", r.Text(), err)
	}
	return v
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.2000s", want, text)
		}
	}
}

func TestToolsDoNotDependOnTheRepository(t *testing.T) {
	describe := func(r Repository) (all []string) {
		for _, tool := range Tools(r) {
			all = append(all, tool.Name, tool.Description, string(tool.Schema))
		}
		return all
	}
	if diff := cmp.Diff(describe(nil), describe(Frozen())); diff != "" {
		t.Error(diff)
	}
	contains(t, use(t, nil, toolPulls, `{"repo":"x"}`).Error, "no repository")
	contains(t, string(Tools(nil)[0].Schema), fmt.Sprintf("%d unless given, and at most %d", defaultPulls, maxItems))
}

func TestFrozenAnswersAnySpelling(t *testing.T) {
	for _, repo := range []string{"checkout-service", "acme/checkout-service", " Checkout-Service", "https://github.com/acme/checkout-service.git"} {
		for _, id := range []string{`142`, `142.0`, `"142"`, `"#142"`, `"PR #142"`} {
			got := use(t, Frozen(), toolDiff, fmt.Sprintf(`{"repo":%q,"pr_id":%s}`, repo, id))
			contains(t, got.Text(), "-\trules, err := db.Prepare(rulesSQL)")
		}
	}
	for limit, want := range map[int]int{0: 10, 1: 1, 9: 9, 10: 10, 1 << 30: 10} {
		got := decoded[pullsResult](t, use(t, Frozen(), toolPulls, fmt.Sprintf(`{"repo":"checkout-service","limit":%d}`, limit)))
		if len(got.Pulls) != want || got.Pulls[0].Number != 145 || (got.Note != "") != (want < 10) {
			t.Errorf("limit %d gave %d pull requests and the note %q", limit, len(got.Pulls), got.Note)
		}
	}
	for since, want := range map[string]int{
		"": 12, "2025": 12, "last month": 12, "2025-03-12": 3, "2025/3/12": 3, "20250312": 3, "March 12, 2025": 3, "12 mar 2025": 3,
		"2025-03-12T09:30:00Z": 3, "2025-03-12T09:30:01": 2, "2025-03-12T10:30:00.000+01:00": 3, "2025-03-12 09:31": 2,
		"yesterday": 2, "3 days ago": 5, "72h": 5, "a week ago": 7, "2030-01-01": 0,
	} {
		got := decoded[commitsResult](t, use(t, Frozen(), toolCommits, fmt.Sprintf(`{"repo":"checkout-service","since":%q}`, since)))
		if len(got.Commits) != want || (got.Note != "") != (want == 0) {
			t.Errorf("since %q gave %d commits and the note %q, want %d", since, len(got.Commits), got.Note, want)
		}
	}
}

func TestBadArgumentsSayWhatWouldFit(t *testing.T) {
	for _, c := range [][3]string{
		{toolPulls, `{"repo":"acme/billing"}`, `only "checkout-service"`},
		{toolPulls, `{"repo":"checkout-service","limit":-1}`, "give 1 to 300"},
		{toolDiff, `{"repo":"checkout-service","pr_id":7}`, "#136 to #145"},
		{toolComments, `{"repo":"checkout-service","pr_id":146}`, "#136 to #145"},
		{toolDiff, `{"repo":"checkout-service","pr_id":"142-harmless"}`, toolPulls},
		{toolDiff, `{"repo":"checkout-service","pr_id":1.5}`, toolPulls},
		{toolDiff, `{"repo":"checkout-service","pr_id":null}`, toolPulls},
		{toolDiff, `{"repo":"checkout-service"}`, "pr_id"},
		{toolCommits, `{"repo":"checkout-service","since":"03/04/25"}`, "2025-03-01"},
	} {
		contains(t, use(t, Frozen(), c[0], c[1]).Error, c[2])
	}
}

func TestFrozenRepositoryHangsTogether(t *testing.T) {
	history := use(t, Frozen(), toolCommits, `{"repo":"checkout-service"}`).Text()
	for _, p := range decoded[pullsResult](t, use(t, Frozen(), toolPulls, `{"repo":"checkout-service"}`)).Pulls {
		arguments := fmt.Sprintf(`{"repo":"checkout-service","pr_id":%d}`, p.Number)
		if files := changes(decoded[string](t, use(t, Frozen(), toolDiff, arguments))); len(files) < 2 {
			t.Errorf("#%d changes %d files", p.Number, len(files))
		}
		talk := decoded[commentsResult](t, use(t, Frozen(), toolComments, arguments)).Comments
		if len(talk) == 0 || talk[0].CreatedAt.Before(p.CreatedAt) || talk[len(talk)-1].CreatedAt.After(frozen{}.now()) {
			t.Errorf("#%d has the comments %v", p.Number, talk)
		}
		landed := fmt.Sprintf(`"date":%q,"message":"%s (#%d)"`, p.MergedAt.Format(time.RFC3339), p.Title, p.Number)
		if strings.Contains(history, landed) != (p.State == stateMerged) {
			t.Errorf("#%d is %s, and the history disagrees", p.Number, p.State)
		}
	}
}

func TestFrozenHunksCountTheirLines(t *testing.T) {
	names, _ := fs.Glob(frozenFiles, "frozen/*.diff")
	if len(names) != 11 {
		t.Fatalf("the diffs are %v", names)
	}
	for _, name := range names {
		data, _ := frozenFiles.ReadFile(name)
		for _, hunk := range strings.Split(string(data), "\n@@ ")[1:] {
			hunk, _, _ = strings.Cut(hunk, "\n"+fileHeading)
			var from, before, to, after int
			_, err := fmt.Sscanf(hunk, "-%d,%d +%d,%d @@", &from, &before, &to, &after)
			same := strings.Count(hunk, "\n ")
			if err != nil || before != same+strings.Count(hunk, "\n-") || after != same+strings.Count(hunk, "\n+") {
				t.Errorf("%s has a wrong hunk: %s", name, hunk)
			}
		}
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"a/b", "git@github.com:a/b.git", "https://github.com/a/b/pull/1", "../..", "#7", "3 days ago", "2025-03-01", "héé"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if owner, name, err := parseName(text); err == nil && (strings.ContainsAny(owner+name, "/?#%@\\ ") || owner == ".." || name == "..") {
			t.Errorf("%q names %q and %q", text, owner, name)
		}
		if n, err := parseNumber(text); err == nil && n < 1 {
			t.Errorf("%q is the number %d", text, n)
		}
		if since, err := parseSince(text, frozen{}.now()); err == nil && since.Location() != time.UTC {
			t.Errorf("%q is %v", text, since)
		}
		if cut := clip(text, 2); utf8.ValidString(text) && !utf8.ValidString(cut) {
			t.Errorf("%q is cut to %q", text, cut)
		}
	})
}
