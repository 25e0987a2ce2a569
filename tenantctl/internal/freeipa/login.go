package freeipa

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/tenantzone/tenantzone/internal/credential"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// errPasswordUnjudged is a login that got no answer. The password may be wrong, and each try would count towards a lock-out.
var errPasswordUnjudged = errors.New("the password is not sent again at once, since FreeIPA may have counted it as wrong")

// rejections has the mend for each value of the header X-IPA-Rejection-Reason.
var rejections = map[string]string{
	"password-expired":     "the password has expired, as one that an administrator has set does at once: change it with kinit",
	"krbprincipal-expired": "the account has expired: have an administrator extend it",
	"user-locked":          "the account is locked or disabled: have an administrator run ipa user-unlock or ipa user-enable",
}

// login gets a session's cookie. It reads the password or the ticket each time, so that a watch finds a new one.
func (c *client) login(ctx context.Context) error {
	if c.user == "" {
		return c.loginByTicket(ctx)
	}
	password, err := c.readPassword()
	if err != nil {
		return err
	}
	if refusal := c.refused[password]; refusal != nil {
		return refusal
	}
	form := url.Values{"user": {c.user}, "password": {password}}
	reply, err := c.post(ctx, "login_password", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()))
	switch {
	case errors.Is(err, errNoAnswer):
		return fault.Unavailable("%w; %w", err, errPasswordUnjudged)
	case err != nil:
		return err
	case reply.status == http.StatusUnauthorized:
		mend := cmp.Or(rejections[reply.header.Get("X-IPA-Rejection-Reason")], "check the user and the password")
		c.refused[password] = fault.Refused("FreeIPA refused the login of %q: %s", c.user, mend)
	}
	return c.refused[password]
}

func (c *client) readPassword() (string, error) {
	if c.password.File == "" {
		return c.password.Text, nil
	}
	password, err := credential.Password(c.password.File)
	if err != nil {
		return "", fault.Usage("--ipa-password-file: %w", err)
	}
	return password, nil
}

func (c *client) loginByTicket(ctx context.Context) error {
	authorization, err := negotiate(c.server.Hostname())
	if err != nil {
		return err
	}
	reply, err := c.post(ctx, "login_kerberos", http.Header{"Authorization": {authorization}}, nil)
	if err != nil {
		return err
	}
	if reply.status == http.StatusUnauthorized {
		return fault.Refused("FreeIPA refused the Kerberos ticket: get a forwardable one with kinit -f, and check this machine's clock")
	}
	return nil
}
