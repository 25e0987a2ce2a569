package login

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Kind is a way to log in.
type Kind string

// The kinds. Each but Token is also the default path of its auth method.
const (
	Userpass Kind = "userpass"
	LDAP     Kind = "ldap"
	OIDC     Kind = "oidc"
	Token    Kind = "token"
)

var labels = map[Kind]string{Userpass: "Password", LDAP: "LDAP", OIDC: "Single sign-on", Token: "Token"}

// Method is a way to log in that the console offers.
type Method struct {
	Kind Kind
	// Mount is the path of the auth method, below auth/.
	Mount string
}

// Label names the method on the login page.
func (m Method) Label() string { return labels[m.Kind] }

// ParseMethods reads entries of the form KIND or KIND=PATH.
func ParseMethods(entries []string) ([]Method, error) {
	var methods []Method
	for _, entry := range entries {
		name, mount, _ := strings.Cut(strings.TrimSpace(entry), "=")
		method := Method{Kind(name), cmp.Or(strings.TrimPrefix(strings.Trim(mount, "/"), "auth/"), name)}
		if method.Label() == "" {
			return nil, fault.Usage("--login: %q is no way to log in: use userpass, ldap, oidc or token", name)
		}
		if slices.ContainsFunc(methods, func(m Method) bool { return m.Kind == method.Kind }) {
			return nil, fault.Usage("--login names %s twice: name each once", name)
		}
		methods = append(methods, method)
	}
	if len(methods) == 0 {
		return nil, fault.Usage("--login is empty: name at least one of userpass, ldap, oidc and token")
	}
	return methods, nil
}
