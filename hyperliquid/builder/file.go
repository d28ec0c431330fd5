package builder

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pierrec/lz4/v4"
)

// maxRow bounds the bytes read for one row. Real rows have about 200.
const maxRow = 1 << 20

// The columns that are used, found by name.
const (
	colUser = iota
	colCoin
	colPrice
	colSize
	colFee
	colCrossed
	colTrigger
)

var columnNames = [...]string{"user", "coin", "px", "sz", "builder_fee", "crossed", "is_trigger"}

// account is an address as lower-case text. As a map key it needs no pointer followed.
type account [42]byte

// fills sums up one file. Identical rows are separate fills.
type fills struct {
	columns                  [len(columnNames)]int
	trades, makers, triggers int
	fees                     sum
	users                    map[account]struct{}
	waiting                  []account // not yet in users
	volumes                  map[string]*sum
}

func readFills(compressed io.Reader) (*fills, error) {
	budget := &io.LimitedReader{R: lz4.NewReader(compressed), N: maxRow}
	rows := csv.NewReader(bufio.NewReaderSize(budget, 64<<10))
	rows.ReuseRecord = true
	var f *fills
	for {
		budget.N = maxRow
		row, err := rows.Read()
		switch {
		case budget.N == 0:
			return nil, errors.New("a row is longer than 1 MiB")
		case errors.Is(err, io.EOF) && f == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			f.countUsers()
			return f, nil
		case err != nil:
			return nil, fmt.Errorf("not a whole LZ4 file of CSV: %w", err)
		case f == nil:
			f, err = newFills(row)
		default:
			err = f.add(row)
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func newFills(header []string) (*fills, error) {
	f := &fills{users: map[account]struct{}{}, volumes: map[string]*sum{}}
	for i, name := range columnNames {
		f.columns[i] = slices.IndexFunc(header, func(title string) bool {
			return strings.EqualFold(strings.Trim(title, " \ufeff"), name)
		})
		if f.columns[i] < 0 {
			return nil, fmt.Errorf("the header has no column %q", name)
		}
	}
	return f, nil
}

func (f *fills) add(row []string) (err error) {
	var price, size, fee amount
	for i, a := range [...]*amount{&price, &size, &fee} {
		if *a, err = parseAmount(row[f.columns[colPrice+i]]); err != nil {
			return fmt.Errorf("%s: %w", columnNames[colPrice+i], err)
		}
	}
	crossed, crossedErr := strconv.ParseBool(row[f.columns[colCrossed]])
	trigger, triggerErr := strconv.ParseBool(row[f.columns[colTrigger]])
	user, coin := row[f.columns[colUser]], row[f.columns[colCoin]]
	switch {
	case crossedErr != nil || triggerErr != nil:
		return errors.New("crossed and is_trigger must each be true or false")
	case len(user) != len(account{}):
		return fmt.Errorf("user %.50q is not an address", user)
	case coin == "":
		return errors.New("coin is empty")
	}

	f.trades++
	if !crossed {
		f.makers++
	}
	if trigger {
		f.triggers++
	}
	f.fees.addProduct(fee, amount{digits: 1})
	if f.waiting = append(f.waiting, account([]byte(user))); len(f.waiting) == userBatch {
		f.countUsers()
	}
	volume := f.volumes[coin]
	if volume == nil {
		volume = new(sum)
		f.volumes[strings.Clone(coin)] = volume // the field would keep its whole row alive
	}
	volume.addProduct(price, size)
	return nil
}

// userBatch users are looked up together, so that their cache misses overlap.
const userBatch = 1 << 14

func (f *fills) countUsers() {
	for i := range f.waiting {
		if _, seen := f.users[f.waiting[i]]; !seen {
			var key account
			copy(key[:], bytes.ToLower(f.waiting[i][:]))
			f.users[key] = struct{}{}
		}
	}
	f.waiting = f.waiting[:0]
}
