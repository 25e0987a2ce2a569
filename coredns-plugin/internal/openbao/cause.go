package openbao

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"

	"github.com/tenantzone/tenantzone/api"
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
	if status := api.StatusOf(err); status != 0 {
		return Cause{status: status}
	}
	return Cause{kind: kindOf(err)}
}

// kindOf sorts an error that has no HTTP status.
func kindOf(err error) kind {
	switch api.CodeOf(err) {
	case api.CodeUntrusted:
		return certificate
	case api.CodeUnreachable, api.CodeNotTLS:
		if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
			return silence
		}
		return connection
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return fileSystem
	}
	return other
}

// docs/guides/operations.md lists these words, for operators who search the log for them.
var (
	statusMends = map[int]string{
		http.StatusForbidden:          "; the token has expired or lacks the DNS server's policy, or mount or namespace is wrong",
		http.StatusNotFound:           "; check mount and namespace in the Corefile",
		http.StatusServiceUnavailable: "; OpenBao is sealed or has no active node",
	}
	kindMends = map[kind]string{
		certificate: "OpenBao's certificate is not accepted: check it, and ca_cert in the Corefile",
		silence:     "OpenBao gave no answer in time: check its load, and the network",
		connection:  "OpenBao cannot be reached: check that it runs, and openbao in the Corefile",
	}
)

// reword gives an error the mend that suits the DNS server, which as a rule names a setting of the Corefile.
func (c Config) reword(e api.Error) string {
	mend := kindMends[kindOf(&e)]
	switch {
	case e.Code == api.CodeLoginRefused && e.Status == http.StatusNotFound:
		return e.Err.Error() // The namespace is wrong, and not the IDs.
	case e.Code == api.CodeLoginRefused && c.Kubernetes.IsSet():
		return fmt.Sprintf("Kubernetes login refused: %v", e.Err)
	case e.Code == api.CodeLoginRefused:
		return fmt.Sprintf("AppRole login refused; check %s and %s: %v", c.RoleIDFile, c.SecretIDFile, e.Err)
	case e.Status != 0:
		return fmt.Sprintf("HTTP %d %.300q%s", e.Status, e.Message, statusMends[e.Status])
	case mend != "":
		return fmt.Sprintf("%v; %s", e.Err, mend)
	}
	return e.Message
}
