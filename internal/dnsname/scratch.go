package dnsname

import "unsafe"

// Scratch makes names and other strings in a buffer that is used again after Reset, so that answering a query allocates
// nothing. A string that it has made changes under its holder after Reset, so none may be kept beyond that.
//
// This is why it uses unsafe. A Name is a string, so that it can be compared and be a map key, and the safe conversion
// from bytes would allocate for every name of every query. That, and collecting the garbage, measurably lowers the rate
// of queries.
type Scratch struct{ buf []byte }

// Reset makes the buffer free for new strings.
func (s *Scratch) Reset() { s.buf = s.buf[:0] }

// Text returns what add appends.
func (s *Scratch) Text(add func([]byte) []byte) string {
	start := len(s.buf)
	s.buf = add(s.buf)
	return unsafe.String(unsafe.SliceData(s.buf[start:]), len(s.buf)-start)
}

// FromWire is like the function FromWire, but uses the buffer.
func (s *Scratch) FromWire(wire string) Name {
	return Name(s.Text(func(b []byte) []byte { return appendCanonical(b, wire) }))
}

// Wire is the uncompressed wire form of n.
func (s *Scratch) Wire(n Name) string { return s.Text(n.AppendWire) }

// Join appends the relative name below to ancestor. The result may be longer than a name can be.
func (s *Scratch) Join(ancestor, below Name) Name {
	return Name(s.Text(func(b []byte) []byte { return append(append(b, ancestor...), below...) }))
}

// Wildcard returns *.n.
func (s *Scratch) Wildcard(n Name) Name { return s.Join(n, wildcardLabel) }
