package run

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"time"
)

// Drawn returns r with a new Value of its Kind.
func (r Runtime) Drawn() (Runtime, error) {
	switch r.Kind {
	case KindNow:
		r.Value = strconv.AppendInt(nil, time.Now().UnixMilli(), 10)
	case KindUUID:
		var b [16]byte
		_, _ = rand.Read(b[:])                      // never fails
		b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // version 4 of RFC 9562
		r.Value = fmt.Appendf(nil, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	case KindInt:
		if r.Below <= 0 {
			return r, fmt.Errorf("a random integer needs a bound above 0, not %d", r.Below)
		}
		r.Value = strconv.AppendInt(nil, mathrand.Int64N(r.Below), 10)
	default:
		return r, fmt.Errorf("unknown kind %q: the kinds are %s, %s and %s", r.Kind, KindNow, KindUUID, KindInt)
	}
	return r, nil
}
