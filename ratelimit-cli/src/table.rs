use unicode_width::UnicodeWidthStr;

/// Which side of its column a cell keeps to.
#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// A column is padded no wider than this, so that one long name does not push every row off the screen.
const MAX_WIDTH: usize = 48;

/// Rows of text in aligned columns, under a heading.
pub struct Table<const N: usize> {
    aligns: [Align; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&str, Align); N]) -> Self {
        Self {
            aligns: columns.map(|(_, align)| align),
            rows: vec![columns.map(|(title, _)| title.to_owned())],
        }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells);
    }

    pub fn render(&self) -> String {
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: [usize; N] = std::array::from_fn(|column| widest(column).min(MAX_WIDTH));
        let mut text = String::new();
        for row in &self.rows {
            for ((cell, align), width) in row.iter().zip(self.aligns).zip(widths) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                text.extend(match align {
                    Align::Left => [cell, &padding, "  "],
                    Align::Right => [&padding, cell.as_str(), "  "],
                });
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}
