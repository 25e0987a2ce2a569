package api

import (
	"errors"
	"regexp"
)

// Code says why a call failed. Codes are stable, so a program can act on them, while the wording of a message may change.
// A later engine may send a code that is not listed here.
type Code string

// The engine's refusals.
const (
	CodeInvalid         Code = "invalid"          // The request breaks a rule.
	CodeForbidden       Code = "forbidden"        // The engine does not let this caller ask that.
	CodeNotFound        Code = "not_found"        // What was asked for is not there.
	CodeLimitReached    Code = "limit_reached"    // The request would pass if the tenant had used less.
	CodeBusy            Code = "busy"             // Too many of the tenant's requests are waiting. The client waits this out.
	CodeKeyCompromised  Code = "key_compromised"  // The CSR's key was reported as compromised.
	CodeNoEntity        Code = "no_entity"        // The token has no entity, so it belongs to no tenant.
	CodeNoTenant        Code = "no_tenant"        // The token's entity belongs to no tenant.
	CodeAmbiguousTenant Code = "ambiguous_tenant" // The token's entity belongs to several tenants, and none was named.
	CodeUnknownTenant   Code = "unknown_tenant"   // The tenant that was named does not exist.
	CodeNoCA            Code = "no_ca"            // The engine has no CA to sign with yet.
	CodeSuspended       Code = "suspended"        // The operator has suspended the tenant.
	CodeNotSigned       Code = "not_signed"       // The zone is not to be validated, so its parent must have no DS.
	CodeNotReady        Code = "not_ready"        // A DNSSEC key does not yet validate every zone. A later try may work.
)

// Failures before a request reaches the engine. The client works these codes out by itself.
const (
	CodePermissionDenied Code = "permission_denied" // OpenBao refused the token, or its policy lacks the path.
	CodeNoLogin          Code = "no_login"          // The Config has no token, role ID or Kubernetes role.
	CodeLoginRefused     Code = "login_refused"     // OpenBao refused the AppRole or the service account.
	CodeNotMounted       Code = "not_mounted"       // Nothing is mounted at the path.
	CodeUnavailable      Code = "unavailable"       // OpenBao is sealed, busy or failing, and a later try may work.
	CodeUnreachable      Code = "unreachable"       // No answer came, and a later try may work.
	CodeUntrusted        Code = "untrusted"         // OpenBao's certificate is not accepted.
	CodeNotTLS           Code = "not_tls"           // The address says https, and the server does not speak TLS.
	CodeBadAnswer        Code = "bad_answer"        // What answered is not OpenBao, or not this engine.
	CodeBadConfig        Code = "bad_config"        // The client's own Config is wrong, or a file that it names.
)

// Mark returns a message with the code at its end, in square brackets. That is how a code crosses the wire, because
// OpenBao and Vault pass on nothing of a plugin's error but its text and its status. CodeInvalid needs no marker, since
// it is what status 400 means without one, unless the message ends in something that would pass for a marker.
func (c Code) Mark(message string) string {
	if c == CodeInvalid && !marker.MatchString(message) {
		return message
	}
	return message + " [" + string(c) + "]"
}

// marker matches only at the very end of a message, so that a caller's text which the engine repeats cannot pass for one.
var marker = regexp.MustCompile(`^(?s)(.*) \[([a-z]+(?:_[a-z]+)*)\]$`)

// unmark undoes Mark. The code is empty if the text has no marker.
func unmark(text string) (message string, code Code) {
	if match := marker.FindStringSubmatch(text); match != nil {
		return match[1], Code(match[2])
	}
	return text, ""
}

// CodeOf returns the code of the Error in err, or "" if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
