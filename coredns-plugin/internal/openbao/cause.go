package openbao

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
)

// Cause is a kind of failure. Unlike an error's text, which can hold a port or a time, it stays the same while a fault
// lasts, and changes when another takes its place.
type Cause struct {
	status int
	kind   kind
}

type kind int

const (
	other kind = iota
	fileSystem
	certificate
	silence
	connection
)

// CauseOf sorts an error.
func CauseOf(err error) Cause {
	if status := Status(err); status != 0 {
		return Cause{status: status}
	}
	if e, ok := errors.AsType[*transportError](err); ok {
		return Cause{kind: e.kind}
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return Cause{kind: fileSystem}
	}
	return Cause{kind: other}
}

// transportError is a request that got no answer.
type transportError struct {
	kind kind
	err  error
}

func explain(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &transportError{certificate, err}
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return &transportError{silence, err}
	}
	return &transportError{connection, err}
}

func (e *transportError) Unwrap() error { return e.err }

func (e *transportError) Error() string {
	switch e.kind {
	case certificate:
		return fmt.Sprintf("%v; OpenBao's certificate is not accepted: check it, and ca_cert in the Corefile", e.err)
	case silence:
		return fmt.Sprintf("%v; OpenBao gave no answer in time: check its load, and the network", e.err)
	default:
		return fmt.Sprintf("%v; OpenBao cannot be reached: check that it runs, and openbao in the Corefile", e.err)
	}
}
