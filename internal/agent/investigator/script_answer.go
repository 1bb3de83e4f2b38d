package investigator

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A verdict is the scripted model's view of the case as it stands.
type verdict struct {
	decision, evidence string
	// culprit is zero if the decision names no pull request.
	culprit suspect
	// rivals are the other leads.
	rivals []suspect
}

func (c *caseFile) verdict() verdict {
	leads := c.leads()
	ruling, overruled := c.ruling()
	switch n := numberIn(pullNumber(), ruling); {
	case n > 0:
		s := c.suspect(n)
		rivals := slices.DeleteFunc(leads, func(lead suspect) bool { return lead.Number == n })
		return verdict{s.name(), "A person overruled me, and I follow their decision. " + s.evidence(), s, rivals}
	case overruled:
		why := fmt.Sprintf("A person overruled me with %.200q, which names no pull request.", ruling)
		return verdict{decision: inconclusive, evidence: why, rivals: leads}
	case len(leads) > 0:
		return verdict{leads[0].name(), leads[0].evidence(), leads[0], leads[1:]}
	case len(c.suspects) == 0:
		return verdict{decision: inconclusive, evidence: "The tools gave me no merged pull request to examine."}
	}
	return verdict{decision: inconclusive, evidence: "No live change that I could read shows anything that I know to slow a service."}
}

// evidence says what speaks for s as the cause.
func (s suspect) evidence() string {
	var parts []string
	switch {
	case s.sign.strength > noSign:
		parts = append(parts, "The change "+s.sign.what+".")
	case s.read:
		parts = append(parts, "I see nothing in its diff that would slow a request.")
	default:
		parts = append(parts, "I could not read its diff.")
	}
	if s.alibi != "" {
		parts = append(parts, "It "+s.alibi+".")
	} else if !s.MergedAt.IsZero() {
		parts = append(parts, "It was merged on "+s.MergedAt.Format(time.DateOnly)+".")
	}
	if s.worries > 0 {
		parts = append(parts, "Its reviewers worried about speed.")
	}
	return strings.Join(parts, " ")
}

// answer gives the verdict, and accounts for every other suspect.
func (c *caseFile) answer(v verdict) string {
	headline := "Conclusion: " + v.decision
	if v.culprit.Title != "" {
		headline += fmt.Sprintf(", %q", v.culprit.Title)
	}
	lines := []string{disclosure, headline + ".", v.evidence}
	for _, s := range v.rivals {
		standing := "Not ruled out"
		if s.sign.strength < v.culprit.sign.strength {
			standing = "Less likely"
		}
		lines = append(lines, fmt.Sprintf("%s: #%d, whose change %s.", standing, s.Number, s.sign.what))
	}

	var reasons []string
	groups := map[string][]suspect{}
	for _, s := range c.suspects {
		var reason string
		switch {
		case s.Number == v.culprit.Number || s.alibi == "" && s.sign.strength > noSign:
			continue
		case s.alibi != "":
			reason = "Ruled out, as it " + s.alibi
		case s.read:
			reason = "Ruled out by the diff"
		case c.steps[step{tool: toolDiff, pull: s.Number}] != nil:
			reason = "Not ruled out, as I could not read the diff"
		default:
			reason = "Not examined"
		}
		if groups[reason] == nil {
			reasons = append(reasons, reason)
		}
		groups[reason] = append(groups[reason], s)
	}
	for _, reason := range reasons {
		slices.SortFunc(groups[reason], func(a, b suspect) int { return a.Number - b.Number })
		lines = append(lines, reason+": "+numbers(groups[reason])+".")
	}
	return strings.Join(lines, "\n")
}
