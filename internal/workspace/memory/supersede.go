package memory

import (
	"fmt"
	"slices"
)

// Both of two memories record that one supersedes the other, so that the older
// is stale also to a run from which the newer is hidden. The older names the
// newer only if that is no more sensitive than itself.

// markSuperseded writes in an older memory by which others it is superseded.
func markSuperseded(h *header, older Memory, newer []Memory) {
	var ids []string
	for _, m := range newer {
		if m.Sensitivity.rank() <= older.Sensitivity.rank() {
			ids = with(ids, m.ID)
		}
	}
	h.set("status", string(older.Stage))
	h.setList("superseded_by", ids)
	if h.drop("superseded"); len(ids) < len(newer) {
		h.replace("superseded", "superseded: true")
	}
}

// successors returns the approved memories that supersede the one at a place, less those at other places.
func (v *verdict) successors(at int, except ...int) (newer []Memory) {
	for _, by := range indexIDs(v.all).named(v.all, at, v.all[at].SupersededBy) {
		if v.all[by].Stage.Approved() && !slices.Contains(except, by) {
			newer = append(newer, v.all[by])
		}
	}
	return newer
}

// amend adds the rewriting of another memory to the verdict, with a record of why.
func (v *verdict) amend(other Memory, action Action) *header {
	h := edit(other.text)
	h.addReview(other.Reviews, Review{Action: action, By: v.By, At: v.review.At})
	v.rewrites = append(v.rewrites, rewrite{other.Path, other.Path, h})
	return h
}

// supersede marks what an approval supersedes. The approved memory itself is
// current again unless an approved one still supersedes it.
func (v *verdict) supersede(h *header) error {
	m := v.m
	m.ID = idOf(v.rewrites[0].to)
	var done []int
	for _, ref := range v.Supersedes {
		at, err := find(v.all, ref, v.at)
		if err != nil {
			if self, selfErr := Find(v.all, ref); selfErr == nil && self == v.at {
				return fmt.Errorf("%q is this memory, which cannot supersede itself", ref)
			}
			return err
		}
		older := v.all[at]
		if slices.Contains(done, at) || has(m.Supersedes, older.ID) && older.Superseded {
			continue
		}
		done, m.Supersedes = append(done, at), with(m.Supersedes, older.ID)
		h.setList("supersedes", m.Supersedes)
		if older.Stage == Candidate { // whose own file is no record of anything
			continue
		}
		if !older.sound {
			return fmt.Errorf("%s; mend that file first", older.Problem)
		}
		other := v.amend(older, Supersede)
		markSuperseded(other, older, append(v.successors(at, v.at), m))
		if has(older.Supersedes, m.ID) {
			other.setList("supersedes", without(older.Supersedes, m.ID))
		}
	}
	if m.Superseded {
		markSuperseded(h, m, v.successors(v.at, done...))
	}
	return nil
}

// withdraw restores the memories that a rejected one had superseded.
func (v *verdict) withdraw(h *header) {
	if !v.m.Stage.Approved() {
		return
	}
	h.drop("supersedes")
	for at, older := range v.all {
		if at != v.at && has(older.SupersededBy, v.m.ID) && older.sound && older.Stage != Candidate {
			markSuperseded(v.amend(older, Restore), older, v.successors(at, v.at))
		}
	}
}
