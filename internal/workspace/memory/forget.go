package memory

import (
	"fmt"
	"os"
	"slices"
	"strings"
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
		names := func(list []string) bool {
			return has(list, gone.ID) && slices.Contains(ids.named(all, i, []string{gone.ID}), at)
		}
		h := edit(m.text)
		if names(m.Conflicts) {
			h.setList("conflicts", without(m.Conflicts, gone.ID))
		}
		if names(m.Supersedes) {
			h.setList("supersedes", without(m.Supersedes, gone.ID))
		}
		if names(m.SupersededBy) && m.Stage != Candidate {
			stated := parse(m.Path, m.text).SupersededBy // which leaves out what is more sensitive
			h.setList("superseded_by", without(stated, gone.ID))
			h.replace("superseded", "superseded: true")
		}
		if len(h.edited) > 0 {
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

// Claims returns the memory's claim, and those that reviews have corrected.
func (m Memory) Claims() []string {
	claims := []string{m.Claim}
	for _, r := range m.Reviews {
		claims = with(claims, r.Was)
	}
	return without(claims, "")
}

// Tracer returns a function that reports whether a text holds one of the
// memory's claims, however it is wrapped, or escaped for JSON or YAML.
func (m Memory) Tracer() func(text string) bool {
	unescape := strings.NewReplacer(`\n`, " ", `\t`, " ", `\u0026`, "&", `\u003c`, "<", `\u003e`, ">", `\`, "", "''", "'")
	plain := func(text string) string {
		return strings.ToLower(strings.Join(strings.Fields(unescape.Replace(text)), " "))
	}
	claims := m.Claims()
	for i, claim := range claims {
		claims[i] = strings.TrimSuffix(plain(claim), ".")
	}
	return func(text string) bool {
		text = plain(text)
		return slices.ContainsFunc(claims, func(claim string) bool { return claim != "" && strings.Contains(text, claim) })
	}
}
