package rrtype

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATypeIsAMnemonicOrANumberThatARecordCanHave(t *testing.T) {
	for text, want := range map[string]Type{
		"a": 1, "Aaaa": 28, "nsap-ptr": 23, "type16": 16, "TYPE65280": 65280, "wks": 11, "HHIT": 67, "WALLET": 262,
	} {
		got, ok := Parse(text)
		require.True(t, ok, text)
		require.Equal(t, want, got)
		require.True(t, got.Storable(), text)
	}
	for _, text := range []string{"", "16", "TYPE", "TYPE65536", "TYPE-1", "A AAAA", "\u017frv", "*", "None", "Reserved"} {
		_, ok := Parse(text)
		require.False(t, ok, text)
	}
	for _, text := range []string{"ANY", "axfr", "OPT", "TYPE0", "TYPE200"} {
		got, ok := Parse(text)
		require.True(t, ok, text)
		require.False(t, got.Storable(), text)
	}
}

func TestEveryTypeReadsBackAsItself(t *testing.T) {
	for number := range math.MaxUint16 + 1 {
		got, ok := Parse(Type(number).String())
		require.True(t, ok && got == Type(number), number)
	}
}

func FuzzAParsedTypeReadsBackAsItself(f *testing.F) {
	for _, seed := range []string{"txt", "TYPE001", "TYPE65535", "any"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, ok := Parse(text); ok {
			again, _ := Parse(parsed.String())
			require.Equal(t, parsed, again)
		}
	})
}
