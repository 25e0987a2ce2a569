package acmestore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
)

const clientAddress = "192.0.2.1"

func (w *world) registerFrom(address string, id ID) (*Account, error) {
	return w.Register(w.t.Context(), id, Registration{Key: w.key(), Address: address})
}

// withTwoKeys returns an account whose client has just registered twice.
func (w *world) withTwoKeys() *Account {
	account, err := w.invite("vm")
	require.NoError(w.t, err)
	for range 2 {
		account, err = w.registerFrom(clientAddress, account.ID)
		require.NoError(w.t, err)
	}
	require.Len(w.t, account.Keys(), 2)
	return account
}

func TestUsedCredentialsAddKeysOnlyForTheSameClientAtTheSameTime(t *testing.T) {
	for name, end := range map[string]func(*world, ID){
		"the time has passed": func(w *world, _ ID) { w.clock = w.clock.Add(parallelTime) },
		"a restart":           func(w *world, _ ID) { w.Store = New(w.storage, w.now) },
		"a key change": func(w *world, id ID) {
			_, err := w.ChangeKey(t.Context(), id, w.key())
			require.NoError(t, err)
		},
		"deactivation": func(w *world, id ID) {
			_, err := w.Deactivate(t.Context(), id)
			require.NoError(t, err)
		},
		"the most keys": func(w *world, id ID) {
			for range maxKeys - 2 {
				_, err := w.registerFrom(clientAddress, id)
				require.NoError(t, err)
			}
		},
	} {
		w := newWorld(t)
		id := w.withTwoKeys().ID
		_, err := w.registerFrom("192.0.2.2", id)
		require.Equal(t, acme.BadBinding(), err, "another address")
		end(w, id)
		_, err = w.registerFrom(clientAddress, id)
		require.Equal(t, acme.BadBinding(), err, name)
	}
}

func TestFurtherKeysOutlastARestartAndEndWithAKeyChange(t *testing.T) {
	w := newWorld(t)
	account := w.withTwoKeys()
	w.Store = New(w.storage, w.now)
	known := func() (count int) {
		for _, key := range account.Keys() {
			found, err := w.AccountWith(t.Context(), key)
			require.NoError(t, err)
			if found != nil && found.HasKey(key) {
				count++
			}
		}
		return count
	}
	require.Equal(t, 2, known())
	_, err := w.ChangeKey(t.Context(), account.ID, w.key())
	require.NoError(t, err)
	require.Zero(t, known())
}

func TestEachKeyCountsAsAnAccount(t *testing.T) {
	w := newWorld(t)
	var last *Account
	for range 500 {
		last = w.withTwoKeys()
	}
	_, err := w.registerFrom(clientAddress, last.ID)
	require.ErrorContains(t, err, "entity vm has 1000 ACME accounts")
}
