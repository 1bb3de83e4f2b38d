package run

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// A Hash is the SHA-256 of some content. The zero Hash names nothing.
type Hash [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// IsZero reports whether h names nothing.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes h in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText writes.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("hash %.80q is not 64 hexadecimal digits", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// MaxBlob bounds one blob, and so a request or a reply.
const MaxBlob = 256 << 20

// A Blob is content on its way into a store.
type Blob struct {
	Hash Hash
	Data []byte
	// Like may name a stored blob that Data resembles, such as its last version.
	Like Hash
}

func nonZero(hashes []Hash) []Hash { return slices.DeleteFunc(hashes, Hash.IsZero) }
