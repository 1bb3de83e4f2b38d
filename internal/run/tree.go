package run

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Kind says what a tree's entry is.
type Kind byte

// The kinds of entry.
const (
	KindFile Kind = 'f'
	KindDir  Kind = 'd'
	KindLink Kind = 'l'
)

// A Tree lists one folder of a snapshot, sorted by the bytes of its names.
type Tree []Entry

// An Entry is a file, folder or symbolic link in a Tree.
type Entry struct {
	Name string
	Kind Kind
	// Mode holds permission bits only.
	Mode fs.FileMode
	// Size is a file's length.
	Size int64
	// Target is where a link points.
	Target string
	// Parts names a file's blobs in order (none if it is empty), or a folder's one tree.
	Parts []Hash
}

const treeVersion = 1

// Encode returns the tree's blob: a version byte, then for each entry its kind,
// mode, size, name, target and parts. Numbers and lengths are unsigned varints.
func (t Tree) Encode() []byte {
	b := append(make([]byte, 0, 1+64*len(t)), treeVersion)
	for _, e := range t {
		b = append(b, byte(e.Kind))
		b = binary.AppendUvarint(b, uint64(e.Mode.Perm()))
		b = binary.AppendUvarint(b, uint64(e.Size))
		b = append(binary.AppendUvarint(b, uint64(len(e.Name))), e.Name...)
		b = append(binary.AppendUvarint(b, uint64(len(e.Target))), e.Target...)
		b = binary.AppendUvarint(b, uint64(len(e.Parts)))
		for _, p := range e.Parts {
			b = append(b, p[:]...)
		}
	}
	return b
}

// DecodeTree reads a tree's blob. It refuses any name that could lead out of
// the folder, and a name that stands twice.
func DecodeTree(data []byte) (Tree, error) {
	if len(data) == 0 || data[0] != treeVersion {
		return nil, errors.New("not a tree of a known version")
	}
	d := treeDecoder{rest: data[1:]}
	var t Tree
	for len(d.rest) > 0 {
		e := d.entry()
		if d.short {
			return nil, errors.New("tree is cut short")
		}
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("tree entry %q: %w", e.Name, err)
		}
		if len(t) > 0 && t[len(t)-1].Name >= e.Name {
			return nil, fmt.Errorf("tree entry %q is repeated or out of order", e.Name)
		}
		t = append(t, e)
	}
	return t, nil
}

func (e Entry) check() error {
	switch {
	case e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00"):
		return errors.New("not a plain file name")
	case e.Mode != e.Mode.Perm() || e.Size < 0:
		return errors.New("impossible mode or size")
	case e.Kind == KindFile && e.Target == "",
		e.Kind == KindDir && e.Target == "" && len(e.Parts) == 1,
		e.Kind == KindLink && e.Target != "" && len(e.Parts) == 0:
		return nil
	}
	return errors.New("not a well-formed file, folder or link")
}

type treeDecoder struct {
	rest  []byte
	short bool
}

func (d *treeDecoder) entry() Entry {
	e := Entry{Kind: Kind(d.rest[0])}
	d.rest = d.rest[1:]
	e.Mode = fs.FileMode(d.number())
	e.Size = int64(d.number())
	e.Name = string(d.list(1))
	e.Target = string(d.list(1))
	for parts := d.list(len(Hash{})); len(parts) > 0; parts = parts[len(Hash{}):] {
		e.Parts = append(e.Parts, Hash(parts))
	}
	return e
}

func (d *treeDecoder) number() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.short = true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// list reads a count, then that many items of the given width.
func (d *treeDecoder) list(width int) []byte {
	count := d.number()
	if count > uint64(len(d.rest)/width) {
		d.short = true
		return nil
	}
	items := d.rest[:int(count)*width]
	d.rest = d.rest[len(items):]
	return items
}
