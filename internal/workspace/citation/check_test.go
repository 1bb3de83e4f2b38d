package citation_test

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/retake/retake/internal/workspace/citation"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

// household is fictional.
func household() fstest.MapFS {
	return fstest.MapFS{
		"call.md": file(`---
title: Spring review
date: 2025-05-14
---
Priya: Let's turn to the 529, and to Form 8606.
David: In March we were considering $1,000/month.
Sarah: We have committed $1,500/month, starting June 1.

Priya: The check-in is on June 24 at 10:30.
Priya: You hold 60% stocks and 40% bonds.
Sarah: I don't want to **live like that**. I'll take less
growth if it means I sleep.
Priya: The IRA has $412,300, and the brokerage account $187,450.
Sarah: It's fifteen hundred a month for our two children.
Sarah: I still don't know the Helix 401(k) balance.
David: We see Marcus next Friday, and I retire in 2038.
Priya: The portfolio is worth $1,240,000, and the fee is 0.85%.
Sarah: Emma is 9.
David: The wills are due on July twenty-first.
`),
		"2024-03-12-profile.json": file("{\n\"risk\": \"moderate\",\n\"income\": 285000,\n\"equity\": 0.7,\n\"review\": \"2025-06-24T14:00:00Z\"\n}"),
		"fees.csv":                file("item,units,price\nwill,100,250\ntrust,1,\"2,400\"\n"),
		"windows.md":              file("\ufeffFirst\r\nIt costs \u20ac1.500,00.\r\n"),
		"photo.png":               file("\x89PNG\x00\x00\x01"),
		"folder/a.md":             file("a\n"),
		".env":                    file("KEY=1\n"),
	}
}

// expand writes out @7 as a citation of call.md, and @p3 as one of the profile.
func expand(text string) string {
	text = regexp.MustCompile(`@p(\d)`).ReplaceAllString(text, "[source: 2024-03-12-profile.json:$1]")
	return regexp.MustCompile(`@(\d+(?:[-,]\d+)*)`).ReplaceAllString(text, "[source: call.md:$1]")
}

func statuses(results []citation.Result) string {
	var all []string
	for _, r := range results {
		all = append(all, string(r.Status))
	}
	return strings.Join(all, " ")
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	for want, answers := range map[string][]string{
		"ok": {
			"The Carters committed $1,500 a month to the 529 @7.",
			"They put in 1500 monthly. @7", "It is **$1,500.00**/mo @7.", "It is $1.5k @7.", `It is \$1,500 @7.`,
			"It is USD 1,500 @7.", "It is 1,500 dollars @7.", "It is about $1,500 @7.",
			"On May 14, 2025, Sarah confirmed $1,500/month from June 1st @7.",
			"As of the May 2025 \"Spring Review\", it is $1,500 @7.",
			"It was less on 3 days. Now it is $1,500 @7. We may ask for $2,000.", "It is $1,500. It was agreed in May @7.",
			"**Contribution:** $1,500/month. **Source:** @7", "- Contribution: $1,500/month\n  - Source: @7",
			"- IRA: $412,300\n- Contribution: $1,500\n  - Starts: June 1\n  - Source: @7", "I suggest $2,000.\n\nSources: @7",
			"From the review @7:\n- $1,500 a month\n- starts June 1\n\nI suggest $2,000.", "- From the review @7:\n  - $1,500\n- I suggest $2,000",
			"The IRA has $412,300. They give $1,500.[^1] I suggest $2,000.\n\n[^1]: @7",
			"> I don't want to live like that. @11", "> I don't want to live like that.\n> I'll take less growth.\n> — Sarah, May 14 @11-12",
			"> Sarah: I'll take less growth @11-12", "> I'll take less growth (Sarah) @11-12", "> **Note:** we have it as $1,500 @7.",
			"> I'll take less growth.\n\n— Sarah @11-12", "> I'll take less growth.\nSarah told us so, and we agreed @11-12.",
			"It is $1,500 (source: call.md:7).", "It is $1,500 [call.md:7].", "It is $1,500 `@7`.",
			"It starts June 1, 2025 @7.", "It starts in June @7.", "In March it was $1,000 @6.", "It is $1,500 monthly @7.", "It was $1,500 a year ago @7.",
			"Income is $285,000 a year @p3.", "The review is in June @p5.", "It came from April Jones @7.",
			"3. In Q2 (see step 4 and sources/2023-01-02-x.md:12), their 401k, 403(b) and W-2 aside, it is $1,500 @7.",
			"They filed Form 8606 and give $1,500 @7.",
			"One of two decisions: (1) give $1,500 @7.",
			"| 2 | 529 plan | $1,500/month | 2025-06-01 | @7 |",
			"It went from $1,000 to $1,500 @6-8.",
			"The check-in is June 24 @9.", "It is on 24 June 2025 @9.", "It is on 6/24/2025 @9.", "It is on 24/06/2025 @9.",
			"It is on 2025-06-24 @9.", "It is on Tue., Jun. 24th at 10:30 a.m. @9.", "It is on the 24th of June @9.", "It is on 6/24 @9.",
			"It is on the 24th @9.", "The review is on June 24 at 2 pm @p5.", "The wills are due July 21 @19.",
			"They hold 60 percent stocks @10.", "The mix is 60/40 @10.", "In May 60% was in stocks @10.",
			"Sarah said “I don’t want to live like that.” @11",
			`Sarah: "i'll take less growth if it means I sleep" @11-12.`,
			`Sarah said "I don't want to live … if it means [she can] sleep" @11-12.`,
			"> \"I'll take less growth\n> if it means I sleep.\"\n> — Sarah @11-12",
			"The Carters' view is that it's the kids' money @11.",
			"They have 2 children @14.", "She said fifteen hundred @14.",
			"The Helix 401(k) balance is unknown @15.", "David retires in 2038 @16.",
			"The fee is 85 bps on $1.24 million @17.", "Emma, 9, is the elder @18.",
			`The profile of March 12, 2024 says "moderate" @p2.`, "Income is $285,000 @p3.", "Income is $285K @p3.", "Equity is 70% @p4.",
			"A will is $250 [source: fees.csv:2].", "A trust is $2,400 [source: fees.csv:3].", "It costs €1,500 [source: windows.md:2].",
			"## Sources\n- The call of May 2, page 7 @7", "## References\n- They pay $1,500 @7",
		},
		"": {
			"Write `[source: path.md:1]`, `[source: call.md]` or `see @7`.", "```\n@7 [call.md:7]\n```", "---\nsources: [call.md:7]\n---\nText",
			"At [10:30], [example.com:8080] and [http://a.md:80] (source: Sarah) (source: call.md) [call.md] [John 3:16]",
		},
		"ok ok": {
			"They weighed $1,000[^1], then gave $1,500[^b].\n\n[^1]: @6\n[^b]: @7",
			"It rose from $1,000 to $1,500 @6 @7.", "It rose from $1,000 to $1,500 @6,7.",
			"They weighed $1,000 @6, then committed $1,500 @7.",
			"It rose from $1,000 to $1,500 @7, after a first talk @6.",
			"By June 24 it will be $1,500 @7, says the plan @9.",
			`She wants "less growth" @11,12.`,
		},
		"unconfirmed": {
			"It was $1,000 once. Now it is $1,500 @7.", "The balance is $85,000. It was discussed in May @15.",
			"I suggest $2,000.\n\nSource: @7", "From the review @7:\n- $1,500 a month\n- The IRA has $412,300", "From the review @7:\n- starts July 4",
			"> The Carters are cautious. @11", "> **Sarah:** I want more growth. @11",
			"It starts June 1, 2026 @7.", "It starts in August @7.", "It is $1,500 a year @7.", "It is $1,500/yr @7.", "It is an annual gift of $1,500 @7.",
			"There are 3 goals @14.", "Goals: 3 @18.", "There are 3 goals @18.",
			"That is $18,000 a year @7.", "That is $1,500 × 12 = $18,000 @7.", "That is $9,000 over 6 months @7.",
			"It rose by $500 @6-7.", "It rose by 50% @6-7.", "Together they hold $599,750 @13.", "They hold roughly $600k @13.",
			"It is $1.2 million @17.", "It is over $1 million @17.", "The fee is $10,540 @17.", "Income is $23,750 a month @p3.",
			"It is fifteen hundred dollars @7.", "It is two thousand dollars @7.", "It is $1,500 a month @14.",
			"## References\nThey pay $8,000 @7", "Sources: they pay $8,000 @7", "## Sources\n- @10: 70% in stocks",
			"It is $1,500, not $1,100 @7.", "They see Marcus on May 23 @16.",
			"It is $1,500 @7, which leaves time before the $95 dinner.",
		},
		"mismatch": {
			"**Contribution:** $2,500/month. **Source:** @7", "**Contribution:** $2,500/month\n**Source:** @7",
			"- Contribution: $2,500/month\n  - Source: @7", "- Contribution: $2,500/month\n  - @7", "- Contribution: $2,500/month\n- Source: @7",
			"From the review @7:\n- $2,500 a month\n- starts July 4", "From the review: @7\n\n| 529 | $2,500 |",
			"They committed $2,500 a month.[^1]\n\n[^1]: @7", "It is $2,500 [1].\n\n## Sources\n[1] The review @7",
			"> We want to be very aggressive. @11", "> We want to be very aggressive.\n\n— Sarah @11", "> We want to be very aggressive.\n\n@11",
			"It is $2,500 (source: call.md:7).", "It is $2,500 [call.md:7].", "It is $2,500 `@7`.", "It is $2,500 `[call.md:7]`.",
			"They committed $1,000 a month @7.", "They committed about $1,000 a month @7.", "They give a total of $1,000 @7.",
			"They committed $1,000/month to the 529. @7", "They give roughly $2,000 @7.", "They give $1k @7.",
			"It is $15,000 @7.", "It is 15,000 @7.", "It is $1,5000 @7.", "It is $150 @7.", "It is $500 @7.", "It is €1,500 @7.", "It is $1.5M @7.",
			"It is $1,000 @14.", "It is $1,500 @6.", "It is $1,500 @5.", "It is $529 @5.",
			"According to the call @7, it is $1,000.", "| 529 | @7 | $1,000 |", "- It is $1,000. They agreed. @7", "It is $1,000.\n\n@7",
			"It starts on July 1 @7.", "The check-in is June 25 @9.", "It is on 2025-07-24 @9.", "It is at 11:30 @9.", "It is on June 24, 2026 @p5.",
			"They hold 70% stocks @10.", "They hold 62% stocks @10.", "They hold $60 @10.", "The fee is 0.95% @17.",
			`Sarah said "I want more growth" @11-12.`, `She said "I sleep … like that" @11-12.`, `The profile says "aggressive" @p2.`,
			"She said 'sell it all now' @11.", "The Helix 401(k) holds $85,000 @15.", "David retires in 2035 @16.", "Emma is 11 @18.",
			"A will is $100,250 [source: fees.csv:2].",
		},
		"mismatch mismatch":   {"They weighed $1,500 @6, then committed $1,000 @7.", "It is $1,700 @6 @7."},
		"mismatch ok":         {"Helix holds $1,500 @15, and the 529 gets $1,500 @7."},
		"unconfirmed no_file": {"It rose from $1,000 to $1,500 @7 [source: gone.md:1]."},
		"malformed":           {"So [source: call.md].", "So @0.", "So @7-5.", "So [source: call.md:7"},
		"no_lines":            {"So @20.", "So @19-20.", "So @8.", "So @99999999999999999999999."},
		"no_file": {
			"(source: gone.md:1)", "[sources/gone:1]",
			"[source: gone.md:1]", "[source: ../call.md:1]", "[source: /call.md:1]", "[source: folder:1]", "[source: photo.png:1]", "[source: .env:1]",
		},
	} {
		for _, answer := range answers {
			if results := citation.Check(expand(answer), household(), citation.Options{}); statuses(results) != want {
				t.Errorf("%q is %q, want %q: %+v", answer, statuses(results), want, results)
			}
		}
	}
}

func TestAYearMayFollowFromTheFile(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{"2025-12-10.md": file("We meet on January 15.\n"), "undated.md": file("We meet on January 15.\n")}
	text := "January 15, 2026 [source: 2025-12-10.md:1]. January 15, 2027 [source: 2025-12-10.md:1]. January 15, 2027 [source: undated.md:1]."
	if got, want := statuses(citation.Check(text, files, citation.Options{})), "ok unconfirmed ok"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNearMissesAreMarkedButNotParsed(t *testing.T) {
	t.Parallel()
	const text = "It is $2,500 (source: call.md:7)%[1]s. It is $2,500 [call.md:7]%[1]s. It is $2,500 `[source: call.md:7]`%[1]s. Write `[source: a.md:1]`."
	plain, want := fmt.Sprintf(text, ""), fmt.Sprintf(text, " [broken citation: not in these lines]")
	if got := citation.Mark(plain, citation.Check(plain, household(), citation.Options{})); got != want {
		t.Errorf("marked as %q, want %q", got, want)
	}
	if found := citation.Parse(plain); found != nil {
		t.Errorf("Parse found %+v", found)
	}
}

func TestWhatTheRunSaw(t *testing.T) {
	t.Parallel()
	o := citation.Options{
		Shown: func(path string, line int, text string) bool { return path != "call.md" || line != 6 && text != "" },
		Own:   func(path string) bool { return path == "fees.csv" },
	}
	results := citation.Check(expand("A @7-9. It is $3 @5-7. B [source: fees.csv:2]. It is $7,777 [source: fees.csv:2]."), household(), o)
	if got, want := statuses(results), "ok not_shown unconfirmed mismatch"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckClaim(t *testing.T) {
	t.Parallel()
	cited := citation.ParseTargets("call.md:6,7")
	for claim, want := range map[string]string{"It was $1,000. It is $1,500.": "ok ok", "It is $1,700. So it goes.": "mismatch mismatch"} {
		if got := statuses(citation.CheckClaim(claim, cited, household(), citation.Options{})); got != want {
			t.Errorf("%q is %q, want %q", claim, got, want)
		}
	}
}

func TestMarkAndRepair(t *testing.T) {
	t.Parallel()
	text := expand("It is $1,000 @7. It is $18,000 a year @7. Fine @7. Half @7,99.")
	results := citation.Check(text, household(), citation.Options{})
	results = append(results, citation.Result{Citation: results[2].Citation, File: "artifacts/a.md", Status: citation.NoFile, Reason: "gone"})
	want := expand("It is $1,000 @7 [broken citation: not in these lines]. It is $18,000 a year @7 [unconfirmed]. Fine @7. Half @7,99 [broken citation: no such lines].")
	if got := citation.Mark(text, results); got != want {
		t.Errorf("marked as %q, want %q", got, want)
	}
	turn := citation.Repair(results)
	for _, want := range []string{
		"call.md:7] on line 1 of your answer: $1,000 is not in the cited lines, which have $1,500 (line 6 has $1,000); correct",
		"the file has 19 lines", "of artifacts/a.md: gone",
	} {
		if !strings.Contains(turn, want) || strings.Contains(turn, "18,000") {
			t.Errorf("want %q, and nothing unconfirmed, in:\n%s", want, turn)
		}
	}
	if turn := citation.Repair(results[1:3]); turn != "" {
		t.Errorf("nothing is broken, and the turn is %q", turn)
	}
}

type countingFS struct {
	fstest.MapFS
	opened int
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opened++
	return c.MapFS.Open(name)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	files := &countingFS{MapFS: household()}
	results := citation.Check(strings.Repeat(expand("So @7. "), citation.MaxCitations+1), files, citation.Options{})
	if got := statuses(results[citation.MaxCitations-1:]); got != "ok malformed" || files.opened != 1 {
		t.Errorf("the last citations are %q, after %d readings", got, files.opened)
	}
	files.MapFS["long.md"] = file(strings.Repeat("x\n", citation.MaxLines+1) + strings.Repeat("y", citation.MaxPassage))
	text := "A [source: long.md:1-400]. B [source: long.md:1-401]. It is $5 [source: long.md:402]. It is " + strings.Repeat("$7 ", citation.MaxFacts+1) + expand("@7")
	if got, want := statuses(citation.Check(text, files, citation.Options{})), "ok malformed unconfirmed unconfirmed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
