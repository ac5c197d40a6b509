//! The syntax of a declaration.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Generics, Ident, Result, Token, Type, Visibility, braced, parenthesized, token};

/// The most inputs of a layer or network, and the most outputs.
const MOST_SHAPES: usize = 8;

pub struct Declarations {
    pub root: TokenStream,
    pub list: Vec<Declaration>,
}

pub struct Declaration {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub generics: Generics,
    pub header: Header,
    pub layers: Vec<Layer>,
}

pub enum Header {
    /// `: INPUTS -> OUTPUTS`
    Network { inputs: Vec<End>, outputs: Vec<End> },
    /// `(a, b)`
    Block { inputs: Vec<Ident> },
}

/// An input or output of a network.
pub struct End {
    pub name: Option<Ident>,
    pub shape: Type,
}

/// `name: Type(inputs)`
pub struct Layer {
    pub name: Option<Ident>,
    pub kind: Type,
    /// Without parentheses, it takes the output before it.
    pub inputs: Option<Vec<Ident>>,
}

/// A name as it stands in files.
pub fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

fn starts_with_name(input: ParseStream) -> bool {
    input.peek(Ident) && input.peek2(Token![:]) && !input.peek2(Token![::])
}

/// `name:`, if it is there.
fn optional_name(input: ParseStream) -> Result<Option<Ident>> {
    if !starts_with_name(input) {
        return Ok(None);
    }
    let name = input.parse()?;
    input.parse::<Token![:]>()?;
    Ok(Some(name))
}

fn in_parentheses<Item>(input: ParseStream, fewest: usize, item: fn(ParseStream) -> Result<Item>) -> Result<Vec<Item>> {
    let inside;
    let parentheses = parenthesized!(inside in input);
    let items: Vec<Item> = inside.parse_terminated(item, Token![,])?.into_iter().collect();
    match items.len() {
        count if (fewest..=MOST_SHAPES).contains(&count) => Ok(items),
        count => Err(Error::new(parentheses.span.join(), format!("name {fewest} to {MOST_SHAPES} here, not {count}"))),
    }
}

/// A shape, or named shapes in parentheses.
fn ends(input: ParseStream) -> Result<Vec<End>> {
    if !input.peek(token::Paren) {
        return Ok(vec![End { name: None, shape: input.parse()? }]);
    }
    in_parentheses(input, 1, |input| match optional_name(input)? {
        Some(name) => Ok(End { name: Some(name), shape: input.parse()? }),
        None => {
            Err(input.error("a shape in parentheses needs a name, as in `(view: Shape3<3, 9, 7>, body: Shape1<5>)`"))
        }
    })
}

impl Parse for Layer {
    fn parse(input: ParseStream) -> Result<Self> {
        let (name, kind) = (optional_name(input)?, input.parse()?);
        let inputs = input.peek(token::Paren).then(|| in_parentheses(input, 0, Ident::parse)).transpose()?;
        Ok(Self { name, kind, inputs })
    }
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        input.parse::<Token![struct]>()?;
        let (name, mut generics): (Ident, Generics) = (input.parse()?, input.parse()?);
        let header = if input.peek(token::Paren) {
            let inputs = in_parentheses(input, 1, Ident::parse)?;
            generics.where_clause = input.parse()?;
            Header::Block { inputs }
        } else if let Some(parameter) = generics.params.first() {
            let advice =
                format!("only a block can be generic: write `struct {name}<..>(x) {{ .. }}`, and use it in a network");
            return Err(Error::new_spanned(parameter, advice));
        } else {
            input.parse::<Token![:]>()?;
            let inputs = ends(input)?;
            input.parse::<Token![->]>()?;
            Header::Network { inputs, outputs: ends(input)? }
        };
        let body;
        braced!(body in input);
        let layers = body.parse_terminated(Layer::parse, Token![,])?.into_iter().collect();
        Ok(Self { attributes, visibility, name, generics, header, layers })
    }
}

impl Parse for Declarations {
    fn parse(input: ParseStream) -> Result<Self> {
        let (root, mut list) = (TokenStream::from(input.parse::<TokenTree>()?), Vec::new());
        while !input.is_empty() {
            let mut declaration: Declaration = input.parse()?;
            if declaration.layers.is_empty() {
                declaration.layers.push(Layer { name: None, kind: syn::parse_quote!(#root::Identity), inputs: None });
            }
            list.push(declaration);
        }
        Ok(Self { root, list })
    }
}
