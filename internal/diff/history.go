package diff

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// History returns how many of a request's messages are history: those up to the
// model's last turn. The rest are new, as is a closing turn that the agent wrote
// for the model to continue.
func History(messages []wire.Message) int {
	return history(len(messages), func(i int) string { return messages[i].Role })
}

func history(n int, role func(int) string) int {
	for n > 0 && role(n-1) == wire.RoleAssistant {
		n--
	}
	for n > 0 && role(n-1) != wire.RoleAssistant {
		n--
	}
	return n
}

// dropHistory returns a request without the messages between its system prompt
// and the model's last turn. Every request repeats them, and stepping over a
// message costs a fraction of decoding it.
func dropHistory(f run.Format, body []byte) []byte {
	name := "messages"
	if f == run.FormatResponses {
		name = "input"
	}
	list := gjson.GetBytes(body, name)
	if !list.IsArray() {
		return body
	}
	var bounds [][2]int
	for _, item := range list.ForEach {
		bounds = append(bounds, [2]int{item.Index, item.Index + len(item.Raw)})
	}
	role := func(i int) string { return wire.ReadMessage(f, body[bounds[i][0]:bounds[i][1]]).Role }
	first, last := 0, history(len(bounds), role)-1
	for first < last && role(first) == wire.RoleSystem {
		first++
	}
	if first >= last {
		return body
	}
	return slices.Concat(body[:bounds[first][0]], body[bounds[last][0]:])
}
