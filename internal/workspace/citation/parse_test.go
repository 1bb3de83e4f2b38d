package citation_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/workspace/citation"
)

func TestParseTargets(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"[source: a/b.md:3]":                          "a/b.md 3-3",
		"[Source:a.md:3-5]":                           "a.md 3-5",
		"[ SOURCE : ./a.md : 3 – 5 ]":                 "a.md 3-5",
		"[**source:** a.md:L3-L5]":                    "a.md 3-5",
		"[source: a.md#L12]":                          "a.md 12-12",
		"[source: `a.md:3`]":                          "a.md 3-3",
		"[source: `a.md`:3]":                          "a.md 3-3",
		`\[source: my\_notes\a.md:3\]`:                "my_notes/a.md 3-3",
		"[source: a.md, lines 3 to 5]":                "a.md 3-5",
		"[source: a.md (line 3)]":                     "a.md 3-3",
		"[source: Smith, Jo and Al [v2].md:3]":        "Smith, Jo and Al [v2].md 3-3",
		"[source: call at 10:30 am.md:4]":             "call at 10:30 am.md 4-4",
		"[source: notes/README:4]":                    "notes/README 4-4",
		"[source: a.md:3,7, 9-10 and 12]":             "a.md 3-3|a.md 7-7|a.md 9-10|a.md 12-12",
		"[source: a.md:3; 7]":                         "a.md 3-3|a.md 7-7",
		"[source: a.md:3, :7]":                        "a.md 3-3|a.md 7-7",
		"[sources: a.md:3, 2025-05-14-b.md:4]":        "a.md 3-3|2025-05-14-b.md 4-4",
		"[source: a.md:3; source: b.md:4 and c.md:5]": "a.md 3-3|b.md 4-4|c.md 5-5",
		"[source: a.md:3][source: b.md:4]":            "a.md 3-3|b.md 4-4",
		"[source:\n  a.md:3]":                         "a.md 3-3",
		"[source: a.md:3, Sarah speaking]":            "a.md 3-3",
		"[source: a.md]":                              "a.md 0-0",
		"[source: a.md:3; b.md]":                      "a.md 3-3|b.md 0-0",
		"[source: a.md:3x]":                           "a.md:3x 0-0",
		"[source:]":                                   " 0-0",
		"[source: a.md:3 and on [source: b.md:1]":     " 0-0|b.md 1-1",
		"[source code] [resource: a.md:3]":            "",
		"Write `[source: a.md:3]` or ``[source: b]``": "",
		"A lone ` tick [source: a.md:3]":              "a.md 3-3",
		"```\n[source: a.md:3]\n```\n[source: b:1]":   "b 1-1",
		"- ~~~~\n  ~~~\n  [source: a.md:3]\n  ~~~~":   "",
	} {
		var got []string
		for _, c := range citation.Parse(text) {
			got = append(got, fmt.Sprintf("%s %d-%d", c.Path, c.From, c.To))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q cites %q, want %q", text, got, want)
		}
	}
}

func TestParsePlaces(t *testing.T) {
	t.Parallel()
	want := []citation.Citation{
		{Target: "./a.md:3–4", Path: "a.md", From: 3, To: 4, Line: 3, Start: 13, End: 37, Claim: "So."},
		{Target: "./a.md:7", Path: "a.md", From: 7, To: 7, Line: 3, Start: 13, End: 37, Claim: "So."},
	}
	if diff := cmp.Diff(want, citation.Parse("# Té\r\n\r\n- So[source: ./a.md:3–4,7].")); diff != "" {
		t.Error(diff)
	}
}

func TestClaims(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"One. Two @. Three.":    "Two.",
		"One. @ Two. @@ Three.": "One.|Two.|Two.",
		"One.@. Two (@).":       "One..|Two.",
		"No. Mr. J. Li has $1.5 million, e.g. In bonds @.":                        "No. Mr. J. Li has $1.5 million, e.g. In bonds.",
		"It is in the IRA. It grew @.":                                            "It grew.",
		`He said "Stop. Sell it." @ Then he left.`:                                `He said "Stop. Sell it."`,
		`He said "Stop." Then he left @.`:                                         "Then he left.",
		"A long sentence that is wrapped by an editor at some\nColumn goes on @.": "A long sentence that is wrapped by an editor at some Column goes on.",
		"**Date:** June 24\n**Plan:** 529 @":                                      "**Plan:** 529",
		"Intro:\n1. First. Really @\n2. Second\n   goes on @. Later.":             "First. Really|Second goes on.",
		"| # | What |\n|--|--|\n| 1 | Fee. Paid | @ |":                            "Fee. Paid",
		"- Fee: $5\n  - Source: @":                                                "Fee: $5",
		"It is $5.[^1]\n\n[^1]: @":                                                "It is $5.",
		"## Plan @\nText":                                                         "Plan",
		"> Quoted words.\n\n— @":                                                  "Quoted words. —",
		"## Sources\n- Call of May 3 @\n## Sources of pay\nA @":                   "|A",
		"**Sources:**\n\n1. @ call\n\nThen more @.":                               "|Then more.",
		"Sources: @, @\n\n- Item @":                                               "||Item",
	} {
		var got []string
		for _, c := range citation.Parse(strings.ReplaceAll(text, "@", "[source: a.md:1]")) {
			got = append(got, c.Claim)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q claims %q, want %q", text, got, want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		"They pay $1,500 on June 24 [source: call.md:7,9]. \"A… b\" [source: s.md:1]",
		"- a `b` [source: x\n\n| 1 | 60% [Source: `s.md`:L1–2](x) |\n```\n[source: s.md:1]",
		"Sources:\n[source: [source: s.md:1] [unconfirmed] two hundred and five 1.500,00 € 10:30 [source: s.md:1]",
	} {
		f.Add(seed, "fifteen hundred on 6/24/2025, 5-10%")
	}
	f.Fuzz(checkInvariants)
}

func TestShuffledPieces(t *testing.T) {
	t.Parallel()
	pieces := []string{
		"[source: s.md:1]", "[source: s.md:2]", "[source: gone.md:1]", "[source:", "s.md:1", "[s.md:1]", "(source: s.md:1)", "[^1]", "[^1]: ", ":", "Source: ", "we ", "[", "]", "(", ")", "`", "```", " [unconfirmed]",
		"\n", "\n\n", "- ", "| ", "> ", "# ", "Sources:", " ", " ", ". ", ",", ";", "-", "/", `"`, "'", "…", "$", "1,500", "24", "2025", "%", "June ", "one ", "About ",
	}
	random := rand.New(rand.NewPCG(1, 2))
	shuffle := func() (text string) {
		for range random.IntN(16) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 3000 {
		checkInvariants(t, shuffle(), shuffle())
	}
}

// checkInvariants requires that results are in order and in place, and that
// marking a text changes neither them nor, a second time, the text.
func checkInvariants(t *testing.T, text, source string) {
	files := household()
	files["s.md"] = file(source)
	results := citation.Check(text, files, citation.Options{})
	start := 0
	for _, r := range results {
		if r.Start < start || r.End <= r.Start || !strings.ContainsAny(text[r.Start:r.Start+1], "[(`") || r.Line != 1+strings.Count(text[:r.Start], "\n") || (r.Reason == "") != (r.Status == citation.OK) {
			t.Fatalf("a result is out of order or incomplete: %+v", r)
		}
		start = r.Start
	}
	marked := citation.Mark(text, results)
	if again := citation.Mark(marked, results); again != marked {
		t.Fatalf("marked once: %q\nand twice: %q", marked, again)
	}
	after := citation.Check(marked, files, citation.Options{})
	for _, list := range [][]citation.Result{results, after} {
		for i := range list {
			list[i].Start, list[i].End = 0, 0
		}
	}
	if diff := cmp.Diff(results, after); diff != "" {
		t.Fatalf("marking it as %q changed the verdicts:\n%s", marked, diff)
	}
}
