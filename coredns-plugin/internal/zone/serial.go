package zone

// Past returns the result under a serial that is later than floor. So a result with no writes may become a change.
func (r Result) Past(floor uint32) Result {
	if !SerialAfter(r.After.head.Serial(), floor) {
		next := *r.After
		next.head = next.head.WithSerial(NextSerial(floor))
		r.After = &next
	}
	return r
}
