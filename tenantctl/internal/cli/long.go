package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"iter"
)

// longResult is a result with a list that may have millions of entries. It is printed entry by entry, since its whole
// text would take as much memory again.
type longResult interface {
	lines() iter.Seq[string]
	writeJSON(io.Writer) error
}

func (a *app) reportLong(r longResult) error {
	a.outputMu.Lock()
	defer a.outputMu.Unlock()
	a.reported = true
	out := bufio.NewWriter(a.stdout)
	if a.json {
		if err := r.writeJSON(out); err != nil {
			return err
		}
		return out.Flush()
	}
	for line := range r.lines() {
		_, _ = out.WriteString(printable(line) + "\n") // Flush reports any error.
	}
	return out.Flush()
}

func newJSONEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

// writeJSONWithList writes the JSON of rest, with the entries in its first empty list.
func writeJSONWithList[Rest, Entry any](out io.Writer, rest Rest, entries []Entry) error {
	var frame, piece bytes.Buffer
	if err := newJSONEncoder(&frame).Encode(rest); err != nil {
		return err
	}
	split := bytes.Index(frame.Bytes(), []byte("[]")) + 1
	if _, err := out.Write(frame.Next(split)); err != nil {
		return err
	}
	encoder := newJSONEncoder(&piece)
	for i, entry := range entries {
		if i > 0 {
			piece.WriteByte(',')
		}
		if err := encoder.Encode(entry); err != nil {
			return err
		}
		piece.Truncate(piece.Len() - 1) // The encoder ends each value with a new line.
		if _, err := piece.WriteTo(out); err != nil {
			return err
		}
	}
	_, err := frame.WriteTo(out)
	return err
}
