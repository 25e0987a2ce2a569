package freeipa

import (
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// The numbers of FreeIPA's errors.
const (
	codeInternal          = 903
	codeFirstOfLogin      = 1000
	codeLastOfLogin       = 1999
	codeNoAccess          = 2100
	codeValidation        = 3009
	codeNotFound          = 4001
	codeAttrValueNotFound = 4026
	codeMidairCollision   = 4201
	codeEmptyModlist      = 4202
	codeNetwork           = 907
	codeDatabaseTimeout   = 4211
)

// commandError is FreeIPA's refusal of a command.
type commandError struct {
	Code    int
	Message string
}

func (e *commandError) Error() string { return fmt.Sprintf("FreeIPA says %.500q", e.Message) }

func (e *commandError) classified() error {
	switch {
	case e.Code >= codeFirstOfLogin && e.Code <= codeLastOfLogin: // The ticket behind the session has ended.
		return errNoSession
	case e.Code == codeInternal, e.Code == codeNetwork, e.Code == codeDatabaseTimeout:
		return fault.Unavailable("%w from the directory: %w", errNoAnswer, e)
	case e.Code == codeNoAccess:
		return fault.Refused("%w: give this account the permission to manage the zone", e)
	}
	return fault.Refused("%w", e)
}

// isGone reports whether an entry, an attribute or a value that was listed is no longer there.
func (e *commandError) isGone() bool {
	if e.Code == codeValidation {
		// This one has no number of its own. FreeIPA translates a message only for a client that names a language.
		return strings.Contains(e.Message, "No such attribute on this entry")
	}
	return e.Code == codeNotFound || e.Code == codeAttrValueNotFound || e.Code == codeMidairCollision
}
