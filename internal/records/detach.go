package records

// Detach makes a name such as _dmarc.NAME change by itself, and not as one that describes NAME. Its own TXT records are then not
// taken for markers, if it has companions. Call it before Tie.
func (d *Draft) Detach(name string) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	if d.ties == nil {
		d.ties = map[place]place{}
	}
	d.ties[n.place] = n.place
	return nil
}
