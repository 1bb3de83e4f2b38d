package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// Adaptive Workspace, an earlier debugger, writes the JSON run format with two
// quirks, which this file undoes. It does not number events, as Retake does.

// placeRuntime moves each runtime event that stands at the end to before the
// first event that began after it, and returns how many moved.
func placeRuntime(entries []*entry) (placed []*entry, moved int) {
	end := len(entries)
	for end > 0 && entries[end-1].Runtime != nil && entries[end-1].Number == 0 {
		end--
	}
	late := entries[end:]
	for _, e := range entries[:end] {
		// Values of one kind are drawn in order, so theirs never changes.
		for len(late) > 0 && late[0].Timestamp > 0 && late[0].Timestamp < e.Timestamp {
			placed, late, moved = append(placed, late[0]), late[1:], moved+1
		}
		placed = append(placed, e)
	}
	return append(placed, late...), moved
}

// cutRequests cuts back each request that holds the final conversation. It
// returns how many it cut, and how many it could not.
func cutRequests(entries []*entry) (cut, left int) {
	sharing := map[string][]*entry{}
	for _, e := range entries {
		if e.Exchange != nil && e.Number == 0 && len(e.reply.Content) > 0 {
			messages := gjson.Get(e.request[0], "messages").Raw
			sharing[messages] = append(sharing[messages], e)
		}
	}
	for messages, calls := range sharing {
		c := newFinalConversation(messages)
		found, missed := 0, 0
		for i, e := range calls {
			if e.verifies() {
				continue
			}
			if c.cut(e, len(calls) > 1) {
				found++
			} else if i < len(calls)-1 { // the last response need not have joined the conversation
				missed++
			}
		}
		if cut += found; found > 0 {
			left += missed
		}
	}
	return cut, left
}

func (e *entry) verifies() bool {
	return e.unknown["request_hash"].Str == run.SumJSON(e.body()).String()
}

// A finalConversation finds the responses of successive calls among its messages.
type finalConversation struct {
	messages []gjson.Result
	// replies lists the places of the assistant's messages by what they say.
	replies map[string][]int
	next    int
}

func newFinalConversation(messages string) *finalConversation {
	c := &finalConversation{replies: map[string][]int{}}
	for m := range gjson.Parse(messages).Values() {
		if m.Get("role").Str == wire.RoleAssistant {
			key := gist(wire.ReadMessage(run.FormatNeutral, []byte(m.Raw)).Content)
			c.replies[key] = append(c.replies[key], len(c.messages))
		}
		c.messages = append(c.messages, m)
	}
	return c
}

// cut ends e's request before e's response, if that is among the messages.
// Unless other calls share the messages, a model that repeated itself looks the
// same, so more evidence is needed.
func (c *finalConversation) cut(e *entry, shared bool) bool {
	places := c.replies[gist(e.reply.Content)]
	i, _ := slices.BinarySearch(places, c.next)
	if i == len(places) {
		return false
	}
	at, whole := places[i], e.request
	list := gjson.Get(whole[0], "messages")
	end := list.Index + max(c.messages[at].Index-len(","), len("["))
	e.request = []string{whole[0][:end], whole[0][list.Index+len(list.Raw)-len("]"):]}
	onlyReply := len(c.replies) == 1 && len(places) == 1 && len(e.reply.Calls) > 0
	if !shared && at < len(c.messages)-1 && !onlyReply && !e.verifies() {
		e.request = whole
		return false
	}
	c.next = at + 1
	return true
}

// gist returns what a reply keeps when it joins a conversation: its tool calls,
// or failing those its text.
func gist(content []wire.Block) string {
	var calls, text strings.Builder
	for _, b := range content {
		if b.Type == wire.BlockToolUse {
			fmt.Fprintf(&calls, "\x00%s\x00%s\x00%s", b.ID, b.Name, run.Canonical(b.Input))
		}
		text.WriteString(strings.Join(strings.Fields(b.Text), ""))
	}
	return cmp.Or(calls.String(), text.String())
}
