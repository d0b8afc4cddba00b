//! Prints what a model makes of a diagonal line: client MODEL
use ort::{session::Session, value::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("no model is given")?;
    let environment = ort::init().build()?;
    let mut session = Session::builder(&environment)?.commit_from_file(model)?;
    let pixels: Vec<f32> = (0..32 * 32).map(|i| f32::from(i % 33 == 0)).collect();
    let outputs = session.run(ort::inputs![Tensor::from_array(([1, 1, 32, 32], pixels))?])?;
    println!("{}", ort::info());
    for score in outputs[0].try_extract_tensor::<f32>()?.1 {
        print!("{score} ");
    }
    Ok(())
}
