package backends_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWaitEndsOnlyWhenEveryNameServerHasTheValues(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		// The wildcard answers for the name whenever that has no records, and with the same address as the name at first.
		w.Put(t, w.Zone(), w.parse("* A 192.0.2.1")...)
		prompt, slow := w.nameServer(), w.nameServer()
		inventory := w.file("hosts.ini", "db ansible_host=192.0.2.9\n")
		for _, line := range []string{
			"dns add www 192.0.2.1 192.0.2.2",
			"dns set www 192.0.2.2",
			"dns remove www",
			"sync inventory --no-ptr " + inventory,
		} {
			args := append(strings.Fields(line), "--wait", "--addresses", prompt.addr+","+slow.addr)
			slow.freeze()
			for range 2 { // The repeat changes nothing, and must wait all the same.
				out, code := w.run(append(args, "--wait-timeout", "0s")...)
				require.Equal(t, 4, code, "%s\n%s", line, out)
				require.Contains(t, out, slow.addr+" is behind")
				require.NotContains(t, out, prompt.addr+" is")
			}
			slow.catchUp()
			require.Contains(t, w.must(args...), "no change")
		}
	})
}

func TestWaitSeesANewTTL(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		w.Put(t, w.Zone(), w.parse("www A 192.0.2.1")...)
		server := w.nameServer()
		server.freeze()
		out, code := w.run("dns", "set", "www", "192.0.2.1", "--ttl", "600", "--wait", "--wait-timeout", "0s", "--addresses", server.addr)
		require.Equal(t, 4, code, out)
		server.catchUp()
		w.must("dns", "set", "www", "192.0.2.1", "--ttl", "900", "--wait", "--addresses", server.addr)
	})
}

func TestAWaitThatCannotFindTheNameServersChangesNothing(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		out, code := w.run("dns", "add", "www", "192.0.2.1", "--wait", "--resolver", "none")
		require.Equal(t, 2, code, out)
		require.Contains(t, out, "--addresses")
		require.Empty(t, w.contents())
	})
}
