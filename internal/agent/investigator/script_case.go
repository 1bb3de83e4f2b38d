package investigator

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A caseFile is all that the scripted model knows: what one request shows.
type caseFile struct {
	repo, goal string
	steps      map[step]*outcome
	// suspects holds the merged pull requests, the likeliest by its description first.
	suspects []suspect
}

// A step is a call: its tool, and the pull request or the decision's label that it is about.
type step struct {
	tool  string
	pull  int
	label string
}

// An outcome is what came of a step when it was last taken.
type outcome struct {
	tries  int
	result run.Result
}

// A suspect is a merged pull request, with what has been learned of it.
type suspect struct {
	pull
	// alibi says why it cannot be the cause, whatever its diff shows.
	alibi string
	sign  sign
	// read is set once its diff has come and made sense.
	read bool
	// worries counts the reviewers' words of concern about speed.
	worries int
}

func readCase(r wire.Request) *caseFile {
	c := &caseFile{steps: map[step]*outcome{}}
	open := map[string]*outcome{}
	for _, m := range r.Messages {
		for _, b := range m.Content {
			switch {
			case b.Type == wire.BlockText && c.repo == "":
				c.repo, c.goal = readOpening(b.Text)
			case b.Type == wire.BlockToolUse:
				open[b.ID] = c.note(b)
			case b.Type == wire.BlockToolResult && open[b.ToolUseID] != nil:
				open[b.ToolUseID].result = wire.ReadResult(b.Content, b.IsError)
			}
		}
	}
	c.lineUp()
	return c
}

// note files a call, and returns the place for its result.
func (c *caseFile) note(call wire.Block) *outcome {
	var in struct {
		pullArguments
		Label string
	}
	// A call that another model got wrong is filed under what can be read of it.
	_ = json.Unmarshal(call.Input, &in)
	number, _ := parseNumber(in.ID)
	s := step{call.Name, number, in.Label}
	o := &outcome{tries: 1}
	if last := c.steps[s]; last != nil {
		o.tries += last.tries
	}
	c.steps[s] = o
	return o
}

// due reports whether s is yet to be taken. A step that fails is tried once more.
func (c *caseFile) due(s step) bool {
	o := c.steps[s]
	return o == nil || o.result.Error != "" && o.tries == 1
}

// text returns what s gave, or "" if it failed or was not taken.
func (c *caseFile) text(s step) string {
	if o := c.steps[s]; o != nil && o.result.Error == "" {
		return o.result.Text()
	}
	return ""
}

// lineUp finds the suspects in the list of pull requests or, if that names none,
// in the messages of the commits.
func (c *caseFile) lineUp() {
	var listed pullsResult
	var history commitsResult
	// A result that is not such a list names nothing.
	_ = json.Unmarshal([]byte(c.text(step{tool: toolPulls})), &listed)
	_ = json.Unmarshal([]byte(c.text(step{tool: toolCommits})), &history)

	var landed []pull
	reverted := map[int]bool{}
	for _, commit := range history.Commits {
		subject, _, _ := strings.Cut(commit.Message, "\n")
		if strings.HasPrefix(subject, "Revert") {
			reverted[numberIn(pullNumber(), subject)] = true
		} else if n := numberIn(mergedAs(), subject); n > 0 {
			title, _, _ := strings.Cut(subject, " (#")
			landed = append(landed, pull{Number: n, Title: title, State: stateMerged, MergedAt: commit.Date})
		}
	}
	pulls := slices.DeleteFunc(listed.Pulls, func(p pull) bool { return p.Number < 1 })
	if len(pulls) == 0 {
		pulls = landed
	}

	onset := isoDate().FindString(c.goal)
	seen := map[int]bool{}
	for _, p := range pulls {
		if p.State != stateMerged || seen[p.Number] {
			continue
		}
		seen[p.Number] = true
		s := c.examine(p)
		switch {
		case reverted[p.Number]:
			s.alibi = "was reverted"
		case onset != "" && p.MergedAt.Format(time.DateOnly) > onset:
			s.alibi = "was merged after the symptom began"
		}
		c.suspects = append(c.suspects, s)
	}
	slices.SortStableFunc(c.suspects, func(a, b suspect) int { return b.heat() - a.heat() })
}

// examine returns what p's diff and comments show, as far as they have been read.
func (c *caseFile) examine(p pull) suspect {
	s := suspect{pull: p}
	s.sign, s.read = readDiff(c.text(step{tool: toolDiff, pull: p.Number}))
	talk := c.text(step{tool: toolComments, pull: p.Number})
	s.worries = len(worryWord().FindAllStringIndex(talk, -1))
	if undone().MatchString(talk) {
		s.alibi = "is not live, its comments say"
	}
	return s
}

// suspect returns what is known of a pull request, which need not be among the suspects.
func (c *caseFile) suspect(number int) suspect {
	if i := slices.IndexFunc(c.suspects, func(s suspect) bool { return s.Number == number }); i >= 0 {
		return c.suspects[i]
	}
	return c.examine(pull{Number: number})
}

func (p pull) heat() int { return len(hotWord().FindAllStringIndex(p.Title+" "+p.Description, -1)) }

// where returns the suspects that have no alibi and that keep chooses.
func (c *caseFile) where(keep func(suspect) bool) []suspect {
	return slices.DeleteFunc(slices.Clone(c.suspects), func(s suspect) bool { return s.alibi != "" || !keep(s) })
}

// leads returns the suspects whose diffs show a sign: the strongest first, then
// the one that worried its reviewers most, then the last to be merged.
func (c *caseFile) leads() []suspect {
	leads := c.where(func(s suspect) bool { return s.sign.strength > noSign })
	slices.SortStableFunc(leads, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(b.sign.strength, a.sign.strength), b.worries-a.worries, b.MergedAt.Compare(a.MergedAt))
	})
	return leads
}

// overruled returns the decision that a person put in the place of the one with this label.
func (c *caseFile) overruled(label string) (string, bool) {
	const blank = "\x00"
	form := agent.DecisionResult(run.Decision{Label: label, Decision: blank, Original: new("")})
	before, after, _ := strings.Cut(form, blank)
	rest, ok := strings.CutPrefix(c.text(step{tool: run.DecisionTool, label: label}), before)
	return strings.TrimSuffix(rest, after), ok
}
