package acmeclient

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// RenewAt returns when the CA wants a certificate renewed (RFC 9773), or zero if it does not offer to say.
// An answer holds until its Retry-After has passed.
func (c *Client) RenewAt(ctx context.Context, leaf *x509.Certificate) (time.Time, error) {
	if last, ok := c.pauses.Get(aboutRenewalOf(leaf)); ok {
		return last.RenewAt, nil
	}
	directory, err := c.directory(ctx)
	if err != nil || directory.RenewalInfo == "" {
		return time.Time{}, err
	}
	var info acme.RenewalInfo
	// Advice is not worth waiting for, since the next run asks again.
	retryAt, err := c.callWithin(ctx, 0, aboutRenewalInfo, func(ctx context.Context) (err error) {
		info, err = c.acme.GetRenewalInfo(ctx, leaf)
		return err
	})
	if err != nil {
		return time.Time{}, fmt.Errorf("no renewal information: %w", err)
	}
	return c.renewalTime(ctx, &info, leaf, retryAt), nil
}

func aboutRenewalOf(leaf *x509.Certificate) string {
	return "renewal of " + keypair.Serial(leaf.SerialNumber)
}

// renewalTime returns the time that renewal information gives a certificate, and keeps that until retryAt.
func (c *Client) renewalTime(ctx context.Context, info *acme.RenewalInfo, leaf *x509.Certificate, retryAt time.Time) time.Time {
	if info == nil || !info.HasWindow() {
		return time.Time{}
	}
	renewAt := timeInWindow(info, leaf)
	if retryAt.After(time.Now()) {
		c.savePause(ctx, aboutRenewalOf(leaf), certstore.Pause{Until: retryAt, RenewAt: renewAt})
	}
	return renewAt
}

// timeInWindow spreads certificates over the window, and gives each the same time every time.
func timeInWindow(info *acme.RenewalInfo, leaf *x509.Certificate) time.Time {
	sum := sha256.Sum256(leaf.Raw)
	share := float64(binary.BigEndian.Uint16(sum[:])) / (1 << 16)
	start, end := info.SuggestedWindow.Start, info.SuggestedWindow.End
	return start.Add(time.Duration(share * float64(end.Sub(start)))).Truncate(time.Second)
}
