// Package serverlog names the part of CoreDNS's logger that the server's core uses, so that the core need not import
// CoreDNS.
package serverlog

// Logger is safe for concurrent use.
type Logger interface {
	Infof(format string, args ...any)
	// InfoLines logs each line as Infof would, in as few writes as it can. Each ends in a newline. It does not keep the slice.
	InfoLines(lines []byte)
	Warningf(format string, args ...any)
	Errorf(format string, args ...any)
}
