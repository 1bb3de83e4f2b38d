package importer

// pendingCalls pairs tool results with the calls that await them. Real runs
// repeat ids, so of the calls with one id only those of the latest reply count,
// first to last. A result that lacks an id goes by its tool's name, or by order.
type pendingCalls struct {
	queues map[callKey][]*pendingCall
}

// A callKey has an id, a name, or neither.
type callKey struct{ id, name string }

type pendingCall struct {
	// reply and place are the owner's: which reply made the call, and where the call is kept.
	reply, place int
	answered     bool
}

func (p *pendingCalls) add(id, name string, reply, place int) {
	if p.queues == nil {
		p.queues = map[callKey][]*pendingCall{}
	}
	call := &pendingCall{reply: reply, place: place}
	for _, key := range []callKey{{id: id}, {name: name}, {}} {
		queue := p.queues[key]
		if len(queue) > 0 && queue[0].reply != reply {
			queue = nil
		}
		p.queues[key] = append(queue, call)
	}
}

// answer returns the call that a result belongs to, or nil.
func (p *pendingCalls) answer(id, name string) *pendingCall {
	key := callKey{id: id}
	if id == "" {
		key.name = name
	}
	for len(p.queues[key]) > 0 {
		call := p.queues[key][0]
		if p.queues[key] = p.queues[key][1:]; !call.answered {
			call.answered = true
			return call
		}
	}
	return nil
}
