package dnsname

import "unsafe"

// Scratch makes names and other strings that last until Reset. Once it has grown, that allocates nothing. Nothing that
// it made may be kept past Reset, which lets the bytes change.
type Scratch struct{ buf []byte }

// Reset ends the life of all that was made.
func (s *Scratch) Reset() { s.buf = s.buf[:0] }

// Text returns what add appends.
func (s *Scratch) Text(add func([]byte) []byte) string {
	start := len(s.buf)
	s.buf = add(s.buf)
	return unsafe.String(unsafe.SliceData(s.buf[start:]), len(s.buf)-start)
}

// FromWire is the function of that name.
func (s *Scratch) FromWire(wire string) Name {
	return Name(s.Text(func(b []byte) []byte { return appendCanonical(b, wire) }))
}

// Wire is the uncompressed wire form of n.
func (s *Scratch) Wire(n Name) string { return s.Text(n.AppendWire) }

// Join returns the name that is below, counted from ancestor. It may be too long.
func (s *Scratch) Join(ancestor, below Name) Name {
	return Name(s.Text(func(b []byte) []byte { return append(append(b, ancestor...), below...) }))
}

// Wildcard returns *.n.
func (s *Scratch) Wildcard(n Name) Name { return s.Join(n, wildcardLabel) }
