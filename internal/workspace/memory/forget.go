package memory

import (
	"fmt"
	"os"
	"path"
	"slices"
)

// Forget removes the memory at a place in all from the workspace at root, whose
// lock the caller holds, and takes its id out of the others, whose paths it
// returns. What it had superseded stays superseded.
func Forget(root *os.Root, all []Memory, at int) (mended []string, err error) {
	gone, ids := all[at], indexIDs(all)
	var rewrites []rewrite
	for i, m := range all {
		if i == at || !m.sound {
			continue
		}
		h, changed := edit(m.text), false
		for _, list := range []struct {
			key string
			ids []string
		}{{"conflicts", m.Conflicts}, {"supersedes", m.Supersedes}, {"superseded_by", m.SupersededBy}} {
			if !has(list.ids, gone.ID) || !slices.Contains(ids.named(all, i, []string{gone.ID}), at) {
				continue
			}
			h.setList(list.key, without(list.ids, gone.ID))
			if changed = true; list.key == "superseded_by" && len(list.ids) == 1 {
				h.replace("superseded", "superseded: true")
			}
		}
		if changed {
			rewrites, mended = append(rewrites, rewrite{m.Path, m.Path, h}), append(mended, m.Path)
		}
	}
	if err = write(root, rewrites); err == nil {
		err = root.Remove(gone.Path)
	}
	if err != nil {
		return nil, fmt.Errorf("forget memory %q: %w", gone.ID, err)
	}
	return mended, nil
}

// Paths returns where the memory's file is, and would be at each other stage.
func (m Memory) Paths() []string {
	paths := []string{m.Path}
	for _, s := range stages() {
		if file := path.Join(s.folder(), path.Base(m.Path)); file != m.Path {
			paths = append(paths, file)
		}
	}
	return paths
}

// Claims returns the memory's claim, and those that reviews have corrected.
func (m Memory) Claims() []string {
	claims := []string{m.Claim}
	for _, r := range m.Reviews {
		claims = with(claims, r.Was)
	}
	return without(claims, "")
}
