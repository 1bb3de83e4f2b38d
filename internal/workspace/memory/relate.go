package memory

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxRelated bounds the suggestions for one memory.
	maxRelated = 5
	// minShared is the least number of key words that make two claims related.
	minShared = 2
)

// Relations are the places in a list of the memories that bear on one of them.
type Relations struct {
	// Contradicts has those that it names, or that name it, in conflicts or in a proposal to supersede.
	Contradicts []int
	// Related has others that cite the same lines or share most of their key words, closest first.
	Related []int
}

// Relate returns the relations of each memory in a list.
func Relate(all []Memory) []Relations {
	relations := make([]Relations, len(all))
	ids := indexIDs(all)
	words := make([][]string, len(all))
	byWord, byFile := map[string][]int{}, map[string][]int{}
	for i, m := range all {
		for _, at := range ids.named(all, i, slices.Concat(m.Conflicts, m.Supersedes)) {
			if !slices.Contains(relations[i].Contradicts, at) {
				relations[i].Contradicts = append(relations[i].Contradicts, at)
				relations[at].Contradicts = append(relations[at].Contradicts, i)
			}
		}
		if words[i] = keyWords(m.Claim); m.Stage == Rejected {
			continue
		}
		for _, word := range words[i] {
			byWord[word] = append(byWord[word], i)
		}
		for _, s := range m.Citations {
			byFile[s.Path] = append(byFile[s.Path], i)
		}
	}
	shared := make([]int, len(all))
	for i, m := range all {
		clear(shared)
		for _, word := range words[i] {
			for _, at := range byWord[word] {
				shared[at]++
			}
		}
		for _, s := range m.Citations {
			for _, at := range byFile[s.Path] {
				if slices.ContainsFunc(all[at].Citations, s.overlaps) {
					shared[at] += len(words[i]) + minShared
				}
			}
		}
		var related []int
		for at, n := range shared {
			if at != i && n >= minShared && 2*n > min(len(words[i]), len(words[at])) && !slices.Contains(relations[i].Contradicts, at) {
				related = append(related, at)
			}
		}
		slices.SortStableFunc(related, func(a, b int) int { return cmp.Compare(shared[b], shared[a]) })
		relations[i].Related = slices.Clone(related[:min(len(related), maxRelated)])
	}
	return relations
}

func (s Source) overlaps(other Source) bool {
	return s.hasLines() && s.Path == other.Path && s.From <= other.To && other.From <= s.To
}

// fillers are the words of three letters or more that say nothing of a claim's subject.
const fillers = " the and for are was were has have had will would with that this their they them his her its from into about not but per each been "

// keyWords returns a claim's distinct words, in lower case and less a final s.
func keyWords(claim string) []string {
	var words []string
	for _, word := range strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(claim, ",", "")), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) >= 3 && !strings.Contains(fillers, " "+word+" ") {
			words = append(words, strings.TrimSuffix(word, "s"))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
