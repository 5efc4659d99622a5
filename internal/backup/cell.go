package backup

import (
	"fmt"
	"math"
)

// cell is one value of a row.
type cell struct {
	Kind   byte
	Number int64
	Bytes  []byte
}

const (
	kindNull byte = iota
	kindInteger
	kindFloat
	kindBool
	kindText
	kindBytes
)

func cellOf(value any) (cell, error) {
	switch v := value.(type) {
	case nil:
		return cell{}, nil
	case int64:
		return cell{Kind: kindInteger, Number: v}, nil
	case float64:
		return cell{Kind: kindFloat, Number: int64(math.Float64bits(v))}, nil
	case bool:
		if v {
			return cell{Kind: kindBool, Number: 1}, nil
		}
		return cell{Kind: kindBool}, nil
	case string:
		return cell{Kind: kindText, Bytes: []byte(v)}, nil
	case []byte:
		return cell{Kind: kindBytes, Bytes: v}, nil
	}
	return cell{}, fmt.Errorf("a value of type %T has no form that both stores share", value)
}

func (c cell) value() any {
	switch c.Kind {
	case kindInteger:
		return c.Number
	case kindFloat:
		return math.Float64frombits(uint64(c.Number))
	case kindBool:
		return c.Number != 0
	case kindText:
		return string(c.Bytes)
	case kindBytes:
		if c.Bytes == nil { // which would be stored as NULL
			return []byte{}
		}
		return c.Bytes
	}
	return nil
}
