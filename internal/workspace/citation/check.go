package citation

import "io/fs"

// Check returns a verdict on each citation in text, in order.
func Check(text string, files fs.FS, o Options) []Result {
	return CheckClaim("", Parse(text), files, o)
}

// CheckClaim returns a verdict on each of the citations that together support
// one claim, for a claim that is kept apart from its citations.
func CheckClaim(claim string, cited []Citation, files fs.FS, _ Options) []Result {
	var results []Result
	for _, c := range cited {
		c.Claim = claim
		r := Result{Citation: c, Status: OK}
		if _, err := fs.Stat(files, c.Path); err != nil {
			r.Status, r.Reason = NoFile, "there is no such file"
		}
		results = append(results, r)
	}
	return results
}

// ParseTargets reads what stands between "[source:" and "]".
func ParseTargets(targets string) []Citation { return Parse("[source: " + targets + "]") }
