package importer

// pendingCalls pairs tool results with the calls that await them. Real runs
// repeat ids, so of the calls with one id only those of the latest reply count,
// first to last. A result that lacks an id goes by its tool's name and arguments,
// by the name alone, or by order.
type pendingCalls struct {
	queues map[callKey][]*pendingCall
}

// A callKey is what is known of a call. Any part may be empty.
type callKey struct{ id, name, arguments string }

type pendingCall struct {
	id string
	// reply is the index of the model call that asked, and event that of the tool call.
	reply, event int
	answered     bool
}

func (p *pendingCalls) add(known callKey, reply, event int) {
	if p.queues == nil {
		p.queues = map[callKey][]*pendingCall{}
	}
	call := &pendingCall{id: known.id, reply: reply, event: event}
	for _, key := range []callKey{{id: known.id}, {name: known.name, arguments: known.arguments}, {name: known.name}, {}} {
		queue := p.queues[key]
		if len(queue) > 0 && queue[0].reply != reply {
			queue = nil
		}
		p.queues[key] = append(queue, call)
	}
}

// answer returns the call that a result belongs to, or nil.
func (p *pendingCalls) answer(known callKey) *pendingCall {
	keys := []callKey{known, {name: known.name}}
	if known.id != "" {
		keys = []callKey{{id: known.id}}
	}
	for _, key := range keys {
		for len(p.queues[key]) > 0 {
			call := p.queues[key][0]
			if p.queues[key] = p.queues[key][1:]; !call.answered {
				call.answered = true
				return call
			}
		}
	}
	return nil
}
