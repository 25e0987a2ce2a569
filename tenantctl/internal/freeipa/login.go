package freeipa

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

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
	if err := c.tally.check(); err != nil {
		return err
	}
	form := url.Values{"user": {c.user}, "password": {password}}
	reply, err := c.post(ctx, "login_password", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()))
	switch {
	case errors.Is(err, errNoAnswer):
		return fault.Unavailable("%w; %w", err, errPasswordUnjudged)
	case err != nil:
		return err
	case reply.status == http.StatusUnauthorized:
		return c.explainRefusal(reply, password)
	}
	c.tally.clear()
	return nil
}

// explainRefusal remembers only a wrong password. The other causes pass while the password stays the same, and a watch must go on then.
func (c *client) explainRefusal(refusal reply, password string) error {
	// FreeIPA gives the reason invalid-password for every failure of kinit that it does not know, and quotes kinit in the page.
	if bytes.Contains(refusal.body, []byte("Cannot contact any KDC")) {
		return fault.Unavailable("FreeIPA cannot reach its KDC")
	}
	if mend := rejections[refusal.header.Get("X-IPA-Rejection-Reason")]; mend != "" {
		return fault.Refused("FreeIPA refused the login of %q: %s", c.user, mend)
	}
	if err := c.tally.add(); err != nil {
		c.progress(fmt.Sprintf("the refused login cannot be counted, so more runs may lock the account: %v", err))
	}
	c.refused[password] = fault.Refused("FreeIPA refused the login of %q: check the user and the password", c.user)
	return c.refused[password]
}

// By default FreeIPA locks an account at the sixth failure, and starts its count again after a minute without one.
const (
	mostRefusals = 3
	refusalsLast = 5 * time.Minute
)

// tally is a file with a byte for each recent refusal of an account's password, so that a hook or a timer does not lock the account.
// It holds nothing that is made from a password.
type tally struct{ path string }

func newTally(dir, server, user string) tally {
	return tally{filepath.Join(dir, url.QueryEscape(user+"@"+server))}
}

// recent returns the number of refusals, and how much longer they count.
func (t tally) recent() (count int64, left time.Duration) {
	info, err := os.Stat(t.path)
	if err != nil {
		return 0, 0
	}
	age := time.Since(info.ModTime())
	if age.Abs() >= refusalsLast { // The clock may have been set back.
		return 0, 0
	}
	return info.Size(), refusalsLast - age
}

func (t tally) check() error {
	count, left := t.recent()
	if count < mostRefusals {
		return nil
	}
	return fault.Refused("FreeIPA refused this account's password %d times, so none is sent for %s, "+
		"to keep the account from being locked: correct the password, then wait or remove %s", count, left.Round(time.Second), t.path)
}

func (t tally) add() error {
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	count, _ := t.recent()
	return os.WriteFile(t.path, bytes.Repeat([]byte{'x'}, int(count)+1), 0o600)
}

func (t tally) clear() {
	_ = os.Remove(t.path) // There is seldom one, and one that stays soon counts no more.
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
