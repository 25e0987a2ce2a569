package web

import (
	"errors"
	"strings"

	"github.com/tenantzone/tenantzone/api"
)

// RefuseByPrefix puts a refusal of the engine beside the field that it is about. Such a refusal starts with the name of one
// of the engine's fields and a colon, and fields has the form's field for each. Any other error goes to the top of the page.
func (f *Form) RefuseByPrefix(err error, fields map[string]string) {
	if call, ok := errors.AsType[*api.Error](err); ok {
		prefix, rest, _ := strings.Cut(call.Message, ": ")
		if field := fields[prefix]; field != "" {
			f.Refuse(field, errors.New(rest))
			return
		}
	}
	f.Refuse("", err)
}
