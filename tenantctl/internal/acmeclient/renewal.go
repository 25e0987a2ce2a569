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
	if last, holds := c.pauses.Get(aboutRenewalOf(leaf)); holds {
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
	return c.adopt(ctx, &info, leaf, retryAt), nil
}

func aboutRenewalOf(leaf *x509.Certificate) string {
	return "renewal of " + keypair.Serial(leaf.SerialNumber)
}

// adopt returns the moment that renewal information gives a certificate, and keeps that until retryAt.
func (c *Client) adopt(ctx context.Context, info *acme.RenewalInfo, leaf *x509.Certificate, retryAt time.Time) time.Time {
	if info == nil || !info.HasWindow() {
		return time.Time{}
	}
	renewAt := momentIn(info, leaf)
	if retryAt.After(time.Now()) {
		c.keep(ctx, aboutRenewalOf(leaf), certstore.Pause{Until: retryAt, RenewAt: renewAt})
	}
	return renewAt
}

// momentIn spreads certificates over the window, and gives each the same moment every time.
func momentIn(info *acme.RenewalInfo, leaf *x509.Certificate) time.Time {
	sum := sha256.Sum256(leaf.Raw)
	share := float64(binary.BigEndian.Uint16(sum[:])) / (1 << 16)
	start, end := info.SuggestedWindow.Start, info.SuggestedWindow.End
	return start.Add(time.Duration(share * float64(end.Sub(start)))).Truncate(time.Second)
}
