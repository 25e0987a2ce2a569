package settings

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// NewClient returns a client of OpenBao, whose errors name tenantctl's flags and variables. It sends nothing yet.
// progress gets a line for each retry and for each of OpenBao's warnings.
func (s Settings) NewClient(progress func(line string)) (*api.Client, error) {
	if s.Addr == "" {
		return nil, fault.Usage("OpenBao's address is not set: set BAO_ADDR, or for DNS commands give --key-file and --server")
	}
	return api.New(api.Config{
		Addresses:      []string{s.Origin()},
		Namespace:      s.Namespace,
		Mount:          s.Mount,
		CACert:         s.CACert,
		AllowPlainHTTP: true, // The bao command allows it too, and tenantctl reads the same BAO_ADDR.
		Token:          s.Token,
		RoleID:         s.RoleID,
		SecretID:       s.SecretID,
		AuthMount:      s.AuthMount,
		Kubernetes:     s.Kubernetes,
		Timeout:        max(s.Timeout, 10*time.Second),
		RetryFor:       s.Timeout,
		OnRetry:        func(err error) { progress(fmt.Sprintf("%v; trying again for %s", err, s.Timeout)) },
		OnWarning:      progress,
		Reword:         s.reword,
	})
}

// reword gives an error the mend that suits tenantctl. Where the engine would name another path, that is a flag.
func (s Settings) reword(e api.Error) string {
	cause, _, _ := strings.Cut(e.Message, ": ")
	switch e.Code {
	case api.CodeNoEntity:
		return cause + ": as the operator, name one with --tenant; otherwise log in through an auth method"
	case api.CodeNoTenant:
		return cause + ": as the operator, name one with --tenant; otherwise ask the operator to add the entity to a tenant's entity_ids"
	case api.CodeAmbiguousTenant:
		return cause + ": name one with --tenant"
	case api.CodeUnknownTenant:
		if s.Tenant != "" {
			return cause + ": check --tenant, or onboard the tenant first"
		}
	case api.CodeNotMounted:
		return "nothing is mounted there: check --mount and the namespace"
	case api.CodePermissionDenied:
		return e.Message + ": check that the token has not ended, and that its policy has this path"
	case api.CodeNoLogin:
		return cause + ": set BAO_TOKEN, or BAO_ROLE_ID and BAO_SECRET_ID"
	case api.CodeLoginRefused:
		if s.Kubernetes.IsSet() {
			return e.Message // It names the settings in OpenBao that decide.
		}
		return fmt.Sprintf("%s: check the role ID, the secret ID and --auth-mount: %v", cause, e.Err)
	case api.CodeUntrusted:
		return fmt.Sprintf("%s: give its CA in BAO_CACERT: %v", cause, e.Err)
	}
	return e.Message
}
