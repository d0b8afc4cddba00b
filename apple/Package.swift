// swift-tools-version:5.9
import PackageDescription

// make-xcframework builds what this points to.
let package = Package(
  name: "Sanderling",
  platforms: [.iOS("16.3")],
  products: [.library(name: "Sanderling", targets: ["sanderling"])],
  targets: [.binaryTarget(name: "sanderling", path: "sanderling.xcframework")]
)
