package certificates

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

func (w *world) hold(leaf *x509.Certificate, holders ...Holder) error {
	for _, holder := range holders {
		if _, err := w.Hold(w.t.Context(), w.tenant.ID, serial(leaf), holder); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) letGo(leaf *x509.Certificate, holder Holder, reason revocation.Reason) (RevokeResult, error) {
	request := w.revokeRequest(leaf, reason)
	request.Holder = holder
	return w.Revoke(w.t.Context(), request)
}

func TestOnlyTheLastHolderRevokes(t *testing.T) {
	w := newWorld(t)
	leaf := w.sign("api", day)
	require.NoError(t, w.hold(leaf, "a", "b"))
	w.restart()
	for _, step := range []struct {
		holder Holder
		left   int
		state  State
	}{{"stranger", 2, Valid}, {"a", 1, Valid}, {"a", 1, Valid}, {"b", 0, Revoked}, {"a", 0, Revoked}} {
		result, err := w.letGo(leaf, step.holder, revocation.CessationOfOperation)
		require.NoError(t, err)
		require.Equal(t, []any{step.left, step.state, step.state}, []any{result.Holders, result.State, w.status(leaf).State})
	}
	require.ErrorIs(t, w.hold(leaf, "b"), errRevoked)
}

func TestHoldersDoNotStopAPlainRevocationOrThatOfACompromisedKey(t *testing.T) {
	for holder, reason := range map[Holder]revocation.Reason{"": revocation.CessationOfOperation, "a": revocation.KeyCompromise} {
		w := newWorld(t)
		leaf := w.sign("api", day)
		require.NoError(t, w.hold(leaf, "a", "b"))
		_, err := w.letGo(leaf, holder, reason)
		require.NoError(t, err)
		require.Equal(t, Revoked, w.status(leaf).State)
	}
}

func TestHoldersAreBoundedAndAKnownOneCostsNoWrite(t *testing.T) {
	w := newWorld(t)
	leaf := w.sign("api", day)
	for i := range maxHolders {
		require.NoError(t, w.hold(leaf, Holder(fmt.Sprint(i))))
	}
	w.storage.FailWrite(1, false)
	require.NoError(t, w.hold(leaf, "0"))
	require.ErrorContains(t, w.hold(leaf, "more"), "has 100 holders")
	for _, text := range []string{strings.Repeat("a", 65), "a b", "a\n"} {
		_, err := ParseHolder(text)
		require.ErrorContains(t, err, "cannot name a holder")
	}
}

func TestLettingGoCanBeRepeatedAfterAFailedWrite(t *testing.T) {
	for _, applied := range []bool{false, true} {
		w := newWorld(t)
		leaf := w.sign("api", day)
		require.NoError(t, w.hold(leaf, "a", "b"))
		for i, holder := range []Holder{"a", "b"} {
			w.storage.FailWrite(1, applied)
			_, err := w.letGo(leaf, holder, revocation.CessationOfOperation)
			require.Error(t, err)
			result, err := w.letGo(leaf, holder, revocation.CessationOfOperation)
			require.NoError(t, err)
			require.Equal(t, 1-i, result.Holders)
		}
		require.Equal(t, 1, w.crlEntries())
	}
}
