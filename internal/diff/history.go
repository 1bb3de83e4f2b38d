package diff

import "github.com/retake/retake/internal/wire"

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
