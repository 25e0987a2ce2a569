package nat

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachFamilyIsLeftOutByItselfAndToldOfOnce(t *testing.T) {
	v4, v6 := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")
	var notices []string
	f := &Filter{Notice: func(text string) { notices = append(notices, text) }}
	require.False(t, f.Passes(v4, "br0", IPv4))
	require.False(t, f.Passes(v4.Next(), "br0", IPv4))
	require.True(t, f.Passes(v6, "br0", IPv4))
	require.Len(t, notices, 1)
	require.Contains(t, notices[0], "--nat ipv4")

	require.NoError(t, f.Wanted.Set("IPv4"))
	require.True(t, f.Passes(v4, "br1", All))
	require.False(t, f.Passes(v6, "br1", All))
	require.Contains(t, notices[1], "--nat all")
	require.ErrorContains(t, f.Wanted.Set("yes"), "none, ipv4, ipv6 or all")
}
