package wire

import "encoding/binary"

// Option returns the data of the first EDNS option with a code, or nil (RFC 6891 §6.1.2).
func (m *Message) Option(code uint16) []byte {
	opt, ok := m.OPT()
	if !ok {
		return nil
	}
	const header = 4 // the code and the length
	for rest := m.Raw[opt.Data:opt.End]; len(rest) >= header; {
		end := header + int(binary.BigEndian.Uint16(rest[2:]))
		if end > len(rest) {
			return nil
		}
		if binary.BigEndian.Uint16(rest) == code {
			return rest[header:end]
		}
		rest = rest[end:]
	}
	return nil
}
