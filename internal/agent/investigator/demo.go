package investigator

import (
	"encoding/json"
	"fmt"

	"github.com/retake/retake/internal/run"
)

// culprit is the pull request that causes the frozen repository's regression.
const culprit = 142

// DemoEdit returns the edit that makes the demo's fork: the number of the event
// in which the culprit's diff was read, and a harmless diff to put in its place.
func DemoEdit(events []run.Event) (at int, output string, err error) {
	for _, e := range events {
		if e.Tool == nil || e.Tool.Name != toolDiff || e.Tool.Result.Error != "" {
			continue
		}
		var in pullArguments
		if json.Unmarshal(e.Tool.Arguments, &in) != nil {
			continue
		}
		if n, err := parseNumber(in.ID); err == nil && n == culprit {
			harmless, err := frozenFiles.ReadFile(fmt.Sprintf("frozen/%d-harmless.diff", culprit))
			return e.Number, string(harmless), err
		}
	}
	return 0, "", fmt.Errorf("find the demo's edit: no event of the run reads the diff of #%d", culprit)
}
