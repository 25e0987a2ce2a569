package revocation

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASerialNumberIsReadInEveryUsualForm(t *testing.T) {
	for _, text := range []string{"0a:bc:01", "0A-BC-01", "0ABC01", "abc01", "00:0a:bc:01", "serial=0ABC01\r\n", "\ufeff 0abc01 "} {
		serial, err := ParseSerial(text)
		require.NoError(t, err, text)
		require.Equal(t, "0a:bc:01", serial.String(), text)
	}
	for _, text := range []string{"", "-1", "0a:b", "0a::bc", "0a/../bc", "zz", "1_0", string(make([]byte, 1<<20))} {
		_, err := ParseSerial(text)
		require.ErrorContains(t, err, "not a serial number")
	}
}

func TestAReasonIsReadInEitherSpellingAndCannotBeAHold(t *testing.T) {
	for _, text := range []string{"key_compromise", "keyCompromise", "KEY-COMPROMISE"} {
		reason, err := ParseReason(text)
		require.NoError(t, err)
		require.Equal(t, KeyCompromise, reason)
	}
	_, err := ParseReason("certificate_hold")
	require.ErrorContains(t, err, "use one of affiliation_changed, ")
}

func FuzzASerialNumberSurvivesItsRecordsName(f *testing.F) {
	f.Add("0a:bc:01")
	f.Add("serial=7F00")
	f.Fuzz(func(t *testing.T, text string) {
		serial, err := ParseSerial(text)
		if err != nil {
			return
		}
		require.Equal(t, serial, SerialOf(serial.Number()))
		entry := Entry{serial, 1, Superseded, 2}
		parsed, known := parseEntry(entry.name())
		require.True(t, known)
		require.Equal(t, entry, parsed)
	})
}
