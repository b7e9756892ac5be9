//! A walk leaves a value in its old register after a move, in case it is read there again. This clears the cells
//! where it is not, from the last row to the first.

use crate::constraints::table::{ACCESSED, MOST_COLUMNS, RowKind, Table};
use crate::entity::Entity;

pub(super) fn drop_unread(table: &mut Table) {
    while let Some(row) = table.rows_with_duplicates.pop() {
        if let RowKind::Before(_) = table.rows[row].1 {
            for reg in table.input.order.all() {
                if !(table.has(row, reg, ACCESSED) | table.survives(row, reg)) {
                    table.row_mut(row)[reg.index()] = None;
                }
            }
            continue;
        }
        let mut is_needed = [false; MOST_COLUMNS];
        table.transitions_from(row, |at| {
            for (is_needed, (old, new)) in is_needed.iter_mut().zip(table.cell_pairs(at)) {
                *is_needed |= old == new;
            }
        });
        let cells = table.row_mut(row);
        for column in (0..cells.len()).filter(|&column| !is_needed[column]) {
            let value = cells[column].take();
            cells[column] = value.filter(|_| !cells.contains(&value));
        }
    }
}
