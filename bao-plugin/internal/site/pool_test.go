package site

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzBothFormsOfAMailboxReadBack(f *testing.F) {
	for _, seed := range []string{"DNS.Admin@example.net", `dns\.admin.example.net.`, "hostmaster.example.net", "a;b@example.net"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		mailbox, err := ParseMailbox(text)
		if err != nil {
			return
		}
		require.Regexp(t, `^([a-z0-9_+-]|\\\.)+(\.[a-z0-9-]+)+\.$`, mailbox.Absolute())
		for _, form := range []string{mailbox.String(), mailbox.Absolute()} {
			again, err := ParseMailbox(form)
			require.NoError(t, err)
			require.Equal(t, mailbox, again)
		}
	})
}
