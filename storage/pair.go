package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/headway/headway/progress"
)

// pair is two stores acting as one. The first has the say if it holds records.
type pair struct{ first, second progress.Store }

// halves is a subject as each store of a pair sees it.
type halves struct {
	first, second progress.Subject
	// firstHolds is set if the first store is known to hold records for good.
	firstHolds bool
	// secondLags is set if the second may hold records older than the first's.
	secondLags bool
}

// split returns the halves that the last join left in the subject, for its object.
func split(s *progress.Subject) *halves {
	h, ok := s.State.(halves)
	if !ok {
		h.first = progress.Subject{Controller: s.Controller, Kind: s.Kind, ByName: s.ByName}
		h.second = h.first
	}
	h.first.Object, h.second.Object = s.Object, s.Object
	return &h
}

func (h *halves) join(s *progress.Subject, resave bool) {
	s.State, s.Resave = *h, resave || h.first.Resave || h.second.Resave
}

// placeholder is the one record of a ledger that stands for an empty one. It differs
// from that of any pair inside this one, which must pass it through.
func (p pair) placeholder() progress.Record {
	return progress.Record{Name: "(empty " + strconv.Itoa(len(leaves(p))) + ")", State: progress.Succeeded}
}

// forFirst returns what the first store keeps for l. It is not emptied before the
// second has caught up, or a crash in between would bring older records back.
func (p pair) forFirst(h *halves, l progress.Ledger) progress.Ledger {
	if len(l.Steps) > 0 || !h.secondLags {
		return l
	}
	return progress.Ledger{Version: progress.Version, Object: h.first.ID(), UID: string(h.first.Object.GetUID()), Steps: []progress.Record{p.placeholder()}}
}

// load reads both stores. resave says, from their ledgers, whether to save again.
func (p pair) load(ctx context.Context, s *progress.Subject, resave func(first, second progress.Ledger) bool) (progress.Ledger, error) {
	s.State, s.Resave = nil, false
	h := split(s)
	first, err := progress.Read(ctx, p.first, &h.first)
	if err != nil {
		return first, err
	}
	second, err := progress.Read(ctx, p.second, &h.second)
	if err != nil {
		return second, err
	}
	h.firstHolds = len(first.Steps) > 0
	h.secondLags = h.firstHolds && len(second.Steps) > 0 && !first.Equal(second)
	standsIn := len(first.Steps) == 1 && first.Steps[0] == p.placeholder()
	switch h.join(s, standsIn || resave(first, second)); {
	case standsIn:
		return progress.Ledger{}, nil
	case h.firstHolds:
		return first, nil
	}
	return second, nil
}

// stage stages l in the first store and, unless it is nil, other in the second.
func (p pair) stage(s *progress.Subject, h *halves, l progress.Ledger, other *progress.Ledger) (progress.Edits, error) {
	if err := p.checkApart(s); err != nil {
		return progress.Edits{}, err
	}
	edits, err := p.first.Stage(&h.first, p.forFirst(h, l))
	if err != nil || other == nil {
		return edits, err
	}
	more, err := p.second.Stage(&h.second, *other)
	return progress.Edits{Status: edits.Status || more.Status, Metadata: edits.Metadata || more.Metadata}, err
}

// save saves l in the first store and, unless it is nil, other in the second.
// lagging says whether the second may still hold older records after that.
func (p pair) save(ctx context.Context, s *progress.Subject, h *halves, l progress.Ledger, other *progress.Ledger, lagging bool) error {
	kept := p.forFirst(h, l)
	err := p.first.Save(ctx, &h.first, kept)
	if err == nil && other != nil {
		err = p.second.Save(ctx, &h.second, *other)
	}
	if err == nil && len(kept.Steps) != len(l.Steps) {
		err = p.first.Save(ctx, &h.first, l) // The second has caught up. On the object, this takes another pass.
	}
	if err == nil {
		h.firstHolds = len(kept.Steps) > 0
	}
	h.secondLags = lagging || err != nil && other != nil
	h.join(s, h.secondLags || len(kept.Steps) != len(l.Steps))
	return err
}

// checkApart refuses one place given twice, where clearing the old would clear the new.
func (p pair) checkApart(s *progress.Subject) error {
	var places []string
	for _, store := range leaves(p) {
		place := store.Place(s)
		if slices.Contains(places, place) {
			return fmt.Errorf("both stores of a Move or Backed are %s: give two different ones", place)
		}
		places = append(places, place)
	}
	return nil
}

// leaves returns the stores in a pair that are no pairs themselves.
func leaves(p pair) (all []progress.Store) {
	for _, store := range [...]progress.Store{p.first, p.second} {
		if inner, ok := store.(interface{ members() pair }); ok {
			all = append(all, leaves(inner.members())...)
		} else {
			all = append(all, store)
		}
	}
	return all
}

func (p pair) members() pair { return p }

func (p pair) Release(ctx context.Context, s *progress.Subject) error {
	return errors.Join(p.first.Release(ctx, s), p.second.Release(ctx, s))
}

func (p pair) Place(s *progress.Subject) string {
	return p.first.Place(s) + " and " + p.second.Place(s)
}
