package api

import (
	"encoding/json"
	"strings"
	"time"
)

// Seconds is a duration, as the engine sends and takes it.
type Seconds int64

// SecondsOf drops what is less than a second.
func SecondsOf(d time.Duration) Seconds { return Seconds(d / time.Second) }

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// UnixTime is the seconds since 1970, which is how the engine gives the times of certificates.
type UnixTime int64

// Time converts u, in UTC.
func (u UnixTime) Time() time.Time { return time.Unix(int64(u), 0).UTC() }

// Time is a time in RFC 3339 that may be absent. The engine then sends empty text, and the Time is zero.
type Time struct{ time.Time }

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Time) UnmarshalJSON(raw []byte) error {
	if string(raw) == `""` {
		*t = Time{}
		return nil
	}
	return t.Time.UnmarshalJSON(raw)
}

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte(`""`), nil
	}
	return t.Time.MarshalJSON()
}

// IDs is the entities or groups in a request. It is sent as one text with commas, because OpenBao refuses a request
// that has more than 1,000 JSON strings.
type IDs []string

// MarshalJSON implements [json.Marshaler].
func (ids IDs) MarshalJSON() ([]byte, error) { return json.Marshal(strings.Join(ids, ",")) }

// Index says which subnet of the site's tenant network a tenant owns, from 0.
type Index int64

// NoIndex is the Index of a tenant that owns none. It is null on the wire.
const NoIndex Index = -1

// UnmarshalJSON implements [json.Unmarshaler].
func (i *Index) UnmarshalJSON(raw []byte) error {
	*i = NoIndex // Decoding null leaves this in place.
	return json.Unmarshal(raw, (*int64)(i))
}

// MarshalJSON implements [json.Marshaler].
func (i Index) MarshalJSON() ([]byte, error) {
	if i == NoIndex {
		return []byte("null"), nil
	}
	return json.Marshal(int64(i))
}
